#include "workers/pool/program.hpp"

#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string>

#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

namespace fs = std::filesystem;

/// The folder of the library or program that holds this code. Unlike dladdr, the kernel's list of
/// mappings gives an absolute path whatever the current folder has become.
fs::path own_folder() {
  const auto address = reinterpret_cast<std::uintptr_t>(&own_folder);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    char* rest = nullptr;
    const std::uintptr_t begin = std::strtoull(line.c_str(), &rest, 16);
    const std::uintptr_t end = std::strtoull(rest + 1, nullptr, 16);
    const std::size_t path = line.find('/');
    if (begin <= address && address < end && path != std::string::npos) {
      return fs::path(line.substr(path)).parent_path();
    }
  }
  return {};
}

}  // namespace

fs::path find_worker_program(const fs::path& named) {
  if (!named.empty()) return fs::absolute(named);
  const char* const set = std::getenv("STOKER_WORKER");
  if (set != nullptr && *set != '\0') return fs::absolute(set);
  const fs::path folder = own_folder();
  // For a program, for an installed library, and for one in the build folder.
  for (const char* const place : {".", STOKER_LIB_TO_BIN, "../bin"}) {
    fs::path program = (folder / place / "stoker-worker").lexically_normal();
    if (program.is_absolute() && ::access(program.c_str(), X_OK) == 0) return program;
  }
  throw WorkerError(
      fmt::format("the worker program stoker-worker is neither in \"{}\" nor in {} from there "
                  "(name it with STOKER_WORKER, or the option worker_program)",
                  folder.string(), STOKER_LIB_TO_BIN));
}

}  // namespace stoker
