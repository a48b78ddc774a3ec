#pragma once

// Keeps what is derived from a user's file, such as its index, in the machine's cache:
//
//   <root>/<name>-<hash of the real path>/<kind>.<hash of the file's stamp>
//
// An entry (see cache_file.hpp) is renamed into place once it is whole, and one name always has the
// same content. So readers need no lock, and writers take one only to avoid duplicate work. When
// you change the format of an entry's content, change its `kind` too.

#include <functional>
#include <string_view>
#include <vector>

#include "base/system/faults.hpp"
#include "base/system/spill.hpp"
#include "data/storage/data_file.hpp"

namespace stoker {

using Sink = std::function<void(Bytes)>;

class NoRoomForCopy : public LastingFault {
 public:
  using LastingFault::LastingFault;
};

/// Returns `file` with `copy` set to a cached file, which `make` writes if it is not there yet.
/// Throws NoRoomForCopy if no cache folder can be written, and it is too large for memory.
DataFile cached_file(const DataFile& file, std::string_view kind, const Advance& advance,
                     const std::function<void(const Sink&, const Advance&)>& make);

/// Returns the cached result of `make`. If no cache folder can be written, it calls `make` anew.
std::vector<std::uint8_t> cached_bytes(
    const DataFile& file, std::string_view kind, const Advance& advance,
    const std::function<std::vector<std::uint8_t>(const Advance&)>& make);

/// The same, for a result that may be too large for the memory.
Spill<std::uint8_t> cached_spill(const DataFile& file, std::string_view kind,
                                 const Advance& advance,
                                 const std::function<Spill<std::uint8_t>(const Advance&)>& make);

/// File times are coarse. This waits until a further change would give the file another stamp.
void wait_for_next_tick(const FileStamp& stamp, const Advance& advance);

/// Removes all that the cache has for the file at `path`, if it can.
void forget_cached(const std::string& path);

}  // namespace stoker
