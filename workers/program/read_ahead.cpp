#include "workers/program/read_ahead.hpp"

#include <sys/resource.h>

#include <utility>

namespace stoker {

void ReadAhead::end_task() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  const bool from_disk = std::exchange(blocks_read_, usage.ru_inblock) != usage.ru_inblock;
  pays_ = std::exchange(lateness_, 0) > 0 || from_disk;
}

}  // namespace stoker
