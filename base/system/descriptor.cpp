#include "base/system/descriptor.hpp"

#include <cerrno>

#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {

void fail_system_call(const char* action) {
  const int error = errno;
  const char* const way_out = error == EMFILE  ? " (raise ulimit -n, or use fewer workers)"
                              : error == EFBIG ? " (raise ulimit -f)"
                                               : "";
  throw WorkerError(fmt::format("cannot {}: {}{}", action, system_message(error), way_out));
}

}  // namespace stoker
