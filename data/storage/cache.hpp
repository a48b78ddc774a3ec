#pragma once

// What is made from a user's file once, and kept under XDG_CACHE_HOME.
//
//   stoker/<name>-<hash of the real path>/<kind>.<hash of the file's stamp>
//
// An entry, whose format is in cache_file.hpp, gets its name by a rename once it is whole, and an
// entry of one name always has the same content. So readers need no lock; writers take one only to
// save each other the work. `kind` must change whenever what is made for it does.

#include <functional>
#include <string_view>
#include <vector>

#include "data/storage/data_file.hpp"

namespace stoker {

using Sink = std::function<void(Bytes)>;

/// `file` with a copy that `make` wrote, now or earlier. Throws IoFault if no folder takes it.
DataFile cached_file(const DataFile& file, std::string_view kind, const Advance& advance,
                     const std::function<void(const Sink&, const Advance&)>& make);

/// What `make` returned, now or earlier. This works, though every time anew, without any folder.
std::vector<std::uint8_t> cached_bytes(
    const DataFile& file, std::string_view kind, const Advance& advance,
    const std::function<std::vector<std::uint8_t>(const Advance&)>& make);

/// Removes all that the cache has for the file at `path`, if it can.
void forget_cached(const std::string& path);

}  // namespace stoker
