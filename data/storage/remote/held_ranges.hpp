#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>

#include "base/system/clock.hpp"
#include "data/storage/remote/request.hpp"

namespace stoker {

/// Prefetches into a bounded amount of this process's memory, for when there is no room on disk.
/// Any thread may use it, and it must outlive the network's thread.
class HeldRanges {
 public:
  /// The request must have a version. It is dropped if the memory is full of ranges yet to be read.
  void prefetch(const Request& range);

  /// Fills the start of `out` from a range that holds `offset`, and waits for that if it has not
  /// come. Returns how many bytes it gave, which may be 0.
  std::size_t read(const Request& object, std::uint64_t offset, MutableBytes out);

 private:
  struct Range {
    enum class State : std::uint8_t { queued, begun, here, failed };

    Request request;
    State state = State::queued;
    std::string bytes{};
    bool was_read = false;
    Stopwatch age{};
  };

  bool make_room(std::uint64_t bytes);

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<std::shared_ptr<Range>> ranges_;  ///< Oldest first.
  std::uint64_t bytes_ = 0;
};

}  // namespace stoker
