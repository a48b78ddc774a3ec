#pragma once

// Keeps a cache within its limit.
//
// The file `usage` has a count of bytes for each folder of ranges, and one for all the entries.
// Writers add to it, under its lock, before they write. Whoever would pass the limit evicts, and
// also sets the counts of the folders that it looked at, so they never stay wrong after a crash.

#include <cstdint>
#include <optional>
#include <string>

namespace stoker {

/// The limit that is in force for a cache that takes `used` bytes: `setting`, or else half of the
/// room that its disk would have without it. It always leaves some of the disk free.
std::uint64_t cache_limit(const std::string& root, std::optional<std::uint64_t> setting,
                          std::uint64_t used);

/// Counts `bytes` that are about to be written to a folder of ranges, and evicts if it must.
/// Returns false, and counts nothing, if all that could make room is in use.
bool make_room_for_range(const std::string& root, std::optional<std::uint64_t> setting,
                         std::size_t folder, std::uint64_t bytes);

/// The same for an entry. A run cannot do without those, so they may pass the limit.
void make_room_for_entry(const std::string& root, std::uint64_t bytes);

/// The part of the limit that the entries leave. This takes no lock.
std::uint64_t room_for_ranges(const std::string& root, std::optional<std::uint64_t> setting);

/// Has the next writer count the cache's files again.
void forget_usage(const std::string& root);

}  // namespace stoker
