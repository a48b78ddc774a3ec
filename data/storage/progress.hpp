#pragma once

// Long work on files: signs of life, reports for the user, and threads.

#include <cstdint>
#include <functional>
#include <string>

#include "base/system/clock.hpp"

namespace stoker {

/// Says that work goes on, and that so many more bytes are done. It throws to cancel the work.
using Advance = std::function<void(std::uint64_t bytes)>;

/// Passes signs of life on, and logs how far a listing has come once it has taken two seconds.
class Progress {
 public:
  Progress(std::string what, const std::function<void()>& alive);

  void expect(std::uint64_t bytes) { total_ += bytes; }

  /// For this thread alone.
  [[nodiscard]] Advance advance() {
    return [this](std::uint64_t bytes) { add(bytes); };
  }

  /// Logs the end, if anything was logged before.
  void finish(std::size_t samples) const;

 private:
  void add(std::uint64_t bytes);

  std::string what_;
  const std::function<void()>& alive_;
  Stopwatch watch_;
  double next_report_ = 2;
  bool reported_ = false;
  std::uint64_t done_ = 0;
  std::uint64_t total_ = 0;
};

/// Runs `work(0)` to `work(count - 1)` on several threads, each with an `Advance` of its own.
/// `advance` is called on this thread, and only while some of them advance, so that storage which
/// hangs is noticed. After a failure the rest is cancelled, and the failure is thrown here.
void in_parallel(std::size_t count, const Advance& advance,
                 const std::function<void(std::size_t, const Advance&)>& work);

}  // namespace stoker
