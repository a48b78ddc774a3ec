#include "workers/pool/decode_policy.hpp"

#include <algorithm>
#include <utility>

namespace stoker {
namespace {

/// A longer step is more likely a break, for validation say.
constexpr double kMostSecondsPerBatch = 0.4;

constexpr int kLongestPause = 256;  ///< In batches.

/// Workers that keep up for this many times `least_ready_` batches have nearly the loop's speed.
constexpr int kLongRun = 10;

}  // namespace

std::optional<SlackMeter> SlackMeter::for_mode(DecodeMode mode, int buffers) {
  if (mode != DecodeMode::automatic) return std::nullopt;
  return SlackMeter(buffers);
}

SlackMeter::SlackMeter(int buffers)
    : buffers_(buffers), least_ready_(std::max(2, (buffers + 1) / 2)) {}

void SlackMeter::on_drop(int buffer, double now) {
  std::erase(still_read_, buffer);
  still_read_.push_back(buffer);
  if (last_drop_) {
    seconds_per_batch_ +=
        (std::min(now - *last_drop_, kMostSecondsPerBatch) - seconds_per_batch_) / 8;
  }
  last_drop_ = now;
  if (pause_left_ > 0) --pause_left_;
  if (kept_up_ && ++*kept_up_ > kLongRun * least_ready_) {
    kept_up_ = 0;
    next_pause_ = kShortestPause;
  }
}

void SlackMeter::on_seek() {
  kept_up_.reset();
  pause_left_ = 0;
  next_pause_ = kShortestPause;
}

double SlackMeter::update(int incomplete, int held, const std::function<bool(int)>& is_still_read) {
  // A loop that only queues GPU work drops batches at once, so they count until its stream is done
  // with them. Of those that it holds, only the newest is still ahead of it.
  while (!still_read_.empty() && !is_still_read(still_read_.front())) still_read_.pop_front();
  const int ready =
      buffers_ - incomplete - std::max(0, held - 1) + static_cast<int>(still_read_.size());

  if (pause_left_ > 0) return 0;
  if (ready >= least_ready_) {
    kept_up_ = kept_up_.value_or(0);
    return (ready - 1) * seconds_per_batch_;
  }
  if (kept_up_) pause_left_ = std::exchange(next_pause_, std::min(4 * next_pause_, kLongestPause));
  kept_up_.reset();
  return 0;
}

std::optional<double> DecodePolicy::Cost::per_row() const {
  if (rows == 0) return std::nullopt;
  return std::max(seconds / rows, 1e-9);
}

void DecodePolicy::Cost::fade() {
  seconds *= 0.97;
  rows *= 0.97;
  if (rows < 0.05) *this = {};
}

void DecodePolicy::on_progress(Handoff handoff, double seconds, std::size_t rows) {
  Cost& cost = costs_[handoff];
  cost.fade();
  cost.seconds += seconds;
  cost.rows += static_cast<double>(rows);
}

std::size_t DecodePolicy::most_workers(Handoff asked) const {
  if (asked != Handoff::packed) return std::numeric_limits<std::size_t>::max();
  return to_size(slack_ > 0 ? std::max(1, limits_.spare) : limits_.urgent);
}

DecodePolicy::Choice DecodePolicy::choose(Handoff asked) {
  if (asked != Handoff::packed) return {asked, costs_[asked].per_row()};
  // A worker finishes all the slices that it holds before it can turn to anything urgent, and those
  // may use up half of the slack.
  const double allowed = limits_.spare > 0 ? slack_ / (2 * kSlicesPerWorker) : 0;
  if (allowed > 0) {
    Cost& cost = costs_[Handoff::packed_if_cheap];
    const std::optional<double> per_row = cost.per_row();
    if (allowed >= per_row.value_or(0)) return {Handoff::packed_if_cheap, per_row, allowed};
    // This cost may come from one stall, and nothing would measure it again. So it fades away.
    cost.fade();
  }
  return {asked, costs_[asked].per_row()};
}

}  // namespace stoker
