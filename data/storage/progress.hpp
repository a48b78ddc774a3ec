#pragma once

// Reports progress during long work on files, and spreads that work over threads.

#include <cstdint>
#include <functional>
#include <string>

#include "base/system/clock.hpp"

namespace stoker {

/// Reports that `bytes` more are done. Call it often, even with 0, or the worker is taken for hung.
/// It throws to cancel the work.
using Advance = std::function<void(std::uint64_t bytes)>;

/// Calls `alive` on every advance, and logs how far a listing has come once it takes two seconds.
class Progress {
 public:
  Progress(std::string what, const std::function<void()>& alive);

  void expect(std::uint64_t bytes) { total_ += bytes; }

  /// The result may be called only on this thread.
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
/// `advance` is called on this thread, and only while one of them makes progress, so that hung
/// storage is noticed. The first exception cancels the rest of the work, and is rethrown here.
void in_parallel(std::size_t count, const Advance& advance,
                 const std::function<void(std::size_t, const Advance&)>& work);

}  // namespace stoker
