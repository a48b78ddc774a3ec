#pragma once

#include <sys/resource.h>

#include <cstddef>
#include <utility>

namespace stoker {

/// Tells whether the samples that this thread reads come from storage, and not from the page cache.
/// Then a worker announces all of a task's reads before it does the first, to keep the disk busy.
/// From the cache, that would only cost system calls.
class ReadAhead {
 public:
  [[nodiscard]] bool pays() const { return pays_; }

  /// Reports the time that reading or announcing these bytes took.
  void add(double seconds, std::size_t bytes) {
    // getrusage misses the reads of some network file systems, so slow reads count as storage too.
    // The page cache is always faster than 200 microseconds plus 500 MB/s.
    lateness_ += seconds - 200e-6 - (static_cast<double>(bytes) / 5e8);
  }

  void end_task() {
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    const bool from_disk = std::exchange(blocks_read_, usage.ru_inblock) != usage.ru_inblock;
    pays_ = std::exchange(lateness_, 0) > 0 || from_disk;
  }

 private:
  bool pays_ = true;
  double lateness_ = 0;
  long blocks_read_ = 0;
};

}  // namespace stoker
