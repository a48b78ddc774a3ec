#pragma once

#include <sys/types.h>

#include <filesystem>

namespace stoker {

/// The process that started this rank and the others: the nearest ancestor that is not itself a
/// part of this rank, as a wrapper script is. Those further up may have cores that the job has not.
/// 0 if none can be seen. `root` is the folder that holds proc/.
pid_t find_launcher(const std::filesystem::path& root = "/");

}  // namespace stoker
