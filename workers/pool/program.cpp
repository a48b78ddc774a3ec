#include "workers/pool/program.hpp"

#include <unistd.h>

#include <cstdlib>
#include <string>

#include "base/system/own_folder.hpp"
#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {

namespace fs = std::filesystem;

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
