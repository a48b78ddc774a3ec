#pragma once

#include <filesystem>

namespace stoker {

/// The worker program to run, as an absolute path: the one `named`, else `$STOKER_WORKER`, else
/// the one that came with this code, wherever that has been moved. Throws WorkerError.
std::filesystem::path find_worker_program(const std::filesystem::path& named = {});

}  // namespace stoker
