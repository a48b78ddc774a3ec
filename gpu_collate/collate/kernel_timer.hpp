#pragma once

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
      : device_(device), stream_(stream), totals_(totals) {}

  /// Whether the round that is being followed is over, or there is none.
  bool is_idle();

  /// Whether it is time for another measurement.
  [[nodiscard]] bool is_due() const { return rounds_to_skip_ == 0; }

  /// Begins a round. Unless `is_idle` has just said yes, it is counted but not followed.
  void start(bool measure);

  /// These enclose the part of a round in which the stream waits for another. If the round begins
  /// with that, `pause` may be left out.
  void pause();
  void resume();

  void stop();

 private:
  /// Of the round that is being launched.
  enum class Mode : std::uint8_t { measured, followed, counted };

  void read_measurement();
  void count_round();

  Device& device_;
  Stream stream_;
  Seconds& totals_;
  Owned<CUevent_st> started_ = device_.make_event(/*timed=*/true);
  Owned<CUevent_st> paused_ = device_.make_event(/*timed=*/true);
  Owned<CUevent_st> resumed_ = device_.make_event(/*timed=*/true);
  Owned<CUevent_st> stopped_ = device_.make_event(/*timed=*/true);
  Event wait_begin_ = nullptr;  ///< These two are null unless the followed round is measured.
  Event wait_end_ = nullptr;
  Mode mode_ = Mode::counted;
  bool following_ = false;
  int rounds_to_skip_ = 0;
  Seconds last_;
};

}  // namespace stoker::gpu
