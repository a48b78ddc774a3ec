#pragma once

#include <algorithm>
#include <array>

#include "gpu_collate/device/device.hpp"

namespace stoker::gpu {

/// Follows one round of launches after another on a stream: it knows when a round is over, and adds
/// up how long the rounds ran and waited.
///
/// Measuring a brief round costs as much as launching it, so only some rounds are measured. Each of
/// the others counts as taking as long as the last one that was.
class KernelTimer {
 public:
  struct Seconds {
    double running = 0;
    double waiting = 0;
  };

  KernelTimer(Device& device, Stream stream, Seconds& totals)
      : device_(device), stream_(stream), totals_(totals) {
    for (auto& event : events_) event = device.make_event(/*timed=*/true);
  }

  /// Whether the round that is being followed is over, or there is none.
  bool is_idle() {
    if (!following_) return true;
    if (!device_.done(events_[kStop].get())) return false;
    if (measured_) {
      last_ = {between(kStart, kPause) + between(kResume, kStop), between(kPause, kResume)};
      rounds_to_skip_ = last_.running + last_.waiting < kBriefSeconds ? kSkippedIfBrief : 0;
    }
    count_round();
    following_ = false;
    return true;
  }

  /// Whether it is time for another measurement.
  [[nodiscard]] bool is_due() const { return rounds_to_skip_ == 0; }

  /// Begins a round. If the one before is still being followed, this one is only counted.
  void start(bool measure) {
    if (rounds_to_skip_ > 0) --rounds_to_skip_;
    if (!following_) measured_ = measure;
    mark(kStart);
  }

  /// These enclose the part of a round in which the stream waits for another. If the round begins
  /// with that, `pause` may be left out.
  void pause() { mark(kPause); }
  void resume() { mark(kResume); }

  void stop() {
    if (following_) count_round();
    mark(kStop);
    following_ = true;
  }

 private:
  enum Mark : std::uint8_t { kStart, kPause, kResume, kStop };

  static constexpr double kBriefSeconds = 100e-6;
  static constexpr int kSkippedIfBrief = 30;

  void mark(Mark which) {
    if (following_ || (!measured_ && which != kStop)) return;
    device_.record(events_[which].get(), stream_);
    std::fill(marks_.begin() + which, marks_.end(), events_[which].get());
  }

  double between(Mark from, Mark to) {
    return marks_[from] == marks_[to] ? 0 : device_.seconds_between(marks_[from], marks_[to]);
  }

  void count_round() {
    totals_.running += last_.running;
    totals_.waiting += last_.waiting;
  }

  Device& device_;
  Stream stream_;
  Seconds& totals_;
  std::array<Owned<CUevent_st>, 4> events_;
  std::array<Event, 4> marks_{};  ///< A mark that was left out has the event of the one before.
  bool following_ = false;
  bool measured_ = false;
  int rounds_to_skip_ = 0;
  Seconds last_;
};

}  // namespace stoker::gpu
