#include "gpu_collate/collate/kernel_timer.hpp"

namespace stoker::gpu {
namespace {

constexpr double kBriefSeconds = 100e-6;
constexpr int kSkippedAfterBriefRound = 30;

}  // namespace

bool KernelTimer::is_idle() {
  if (!following_) return true;
  if (!device_.done(stopped_.get())) return false;
  if (wait_begin_ != nullptr) read_measurement();
  count_round();
  following_ = false;
  return true;
}

void KernelTimer::start(bool measure) {
  if (rounds_to_skip_ > 0) --rounds_to_skip_;
  mode_ = following_ ? Mode::counted : measure ? Mode::measured : Mode::followed;
  if (mode_ != Mode::measured) return;
  device_.record(started_.get(), stream_);
  wait_begin_ = wait_end_ = started_.get();
}

void KernelTimer::pause() {
  if (mode_ != Mode::measured) return;
  device_.record(paused_.get(), stream_);
  wait_begin_ = paused_.get();
}

void KernelTimer::resume() {
  if (mode_ != Mode::measured) return;
  device_.record(resumed_.get(), stream_);
  wait_end_ = resumed_.get();
}

void KernelTimer::stop() {
  if (mode_ == Mode::counted) {
    count_round();
    return;
  }
  device_.record(stopped_.get(), stream_);
  following_ = true;
}

void KernelTimer::read_measurement() {
  const auto between = [this](Event earlier, Event later) {
    return earlier == later ? 0 : device_.seconds_between(earlier, later);
  };
  last_ = {between(started_.get(), wait_begin_) + between(wait_end_, stopped_.get()),
           between(wait_begin_, wait_end_)};
  rounds_to_skip_ = last_.running + last_.waiting < kBriefSeconds ? kSkippedAfterBriefRound : 0;
  wait_begin_ = wait_end_ = nullptr;
}

void KernelTimer::count_round() {
  totals_.running += last_.running;
  totals_.waiting += last_.waiting;
}

}  // namespace stoker::gpu
