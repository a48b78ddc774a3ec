#pragma once

#include <filesystem>

#include "data/storage/byte_reader.hpp"

namespace stoker {

/// Whether only this process can read the path, and only once: a named pipe, or a name for one of
/// the process's descriptors, such as /dev/stdin, whatever that leads to.
bool is_pipe(const std::filesystem::path& path);

/// Opens such a path, or any file, without waiting for a writer. The result throws Interrupted as
/// soon as the descriptor `stop` is readable. Both throw IoFault.
Pull open_pipe(const std::filesystem::path& path, int stop);

}  // namespace stoker
