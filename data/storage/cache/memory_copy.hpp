#pragma once

// When no cache folder has room for an unpacked copy, the process that lists the data keeps it in a
// memory file, and the other workers open that through /proc. If that process dies, the copy is
// lost like any other, and is made again.

#include <functional>
#include <string>
#include <string_view>

#include "data/storage/cache/cache_folder.hpp"
#include "data/storage/data_file.hpp"

namespace stoker {

/// Returns the path of the copy, which `write` makes unless this process has it already. Throws
/// CacheFault if this process's copies would take more than 1 GiB. Its message goes after "its
/// copy".
std::string copy_in_memory(const DataFile& file, std::string_view kind,
                           const std::function<void(CacheDraft&)>& write);

/// Throws IoFault if `file.copy` was in memory, and its process's number has gone to another.
void require_own_copy(const DataFile& file);

}  // namespace stoker
