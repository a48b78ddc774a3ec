#pragma once

#include <algorithm>
#include <optional>
#include <utility>

namespace stoker {

/// Estimates how long the loop can go on with the batches that are complete. That is the time that
/// workers may spend on decoding what the GPU could decode sooner. It has no clock.
///
/// Workers that soon fall behind get none for a while. Decoding a part saves the GPU next to
/// nothing, yet keeps them all busy, which can slow the loop.
class Slack {
 public:
  explicit Slack(int buffers) : least_(std::max(2, (buffers + 1) / 2)) {}

  /// The loop dropped a batch at this time.
  void on_drop(double now) {
    if (last_drop_) pace_ += (std::min(now - *last_drop_, kSlowestPace) - pace_) / 8;
    last_drop_ = now;
    if (rest_left_ > 0) --rest_left_;
    if (kept_up_ && ++*kept_up_ > kLongStretch * least_) {
      kept_up_ = 0;
      next_rest_ = kShortestRest;
    }
  }

  /// A seek empties the loop's hand, which says nothing of the workers.
  void on_seek() {
    kept_up_.reset();
    rest_left_ = 0;
    next_rest_ = kShortestRest;
  }

  /// Returns the seconds to spare. `in_hand` counts the complete batches that are yet to be taken,
  /// or that the loop's stream has not finished with, and one that the loop holds. Any more that it
  /// holds are no help to it.
  [[nodiscard]] double update(int in_hand) {
    if (rest_left_ > 0) return 0;
    if (in_hand >= least_) {
      kept_up_ = kept_up_.value_or(0);
      return (in_hand - 1) * pace_;
    }
    if (kept_up_) rest_left_ = std::exchange(next_rest_, std::min(4 * next_rest_, kLongestRest));
    kept_up_.reset();
    return 0;
  }

 private:
  /// A longer step is more likely a pause, for validation say.
  static constexpr double kSlowestPace = 0.4;

  // In batches. The first rest is short, since any one stall leaves the workers behind.
  static constexpr int kShortestRest = 8;
  static constexpr int kLongestRest = 256;

  /// Workers that keep up for this many times `least_` batches have nearly the loop's speed.
  static constexpr int kLongStretch = 10;

  int least_;
  double pace_ = 0.025;
  std::optional<double> last_drop_;
  std::optional<int> kept_up_;  ///< Counts batches while there is slack.
  int rest_left_ = 0;
  int next_rest_ = kShortestRest;
};

}  // namespace stoker
