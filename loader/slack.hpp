#pragma once

#include <algorithm>
#include <optional>

namespace stoker {

/// Estimates how long the loop can go on with the batches that are complete. That is the time that
/// workers may spend on decoding what the GPU could decode sooner. It has no clock.
class Slack {
 public:
  explicit Slack(int buffers) : least_(std::max(2, (buffers + 1) / 2)) {}

  /// The loop dropped a batch at this time.
  void on_drop(double now) {
    if (last_drop_) pace_ += (std::min(now - *last_drop_, kSlowestPace) - pace_) / 8;
    last_drop_ = now;
  }

  /// `in_hand` counts the complete batches that are yet to be taken, or that the loop's stream has
  /// not finished with, and one that the loop holds. Any more that it holds are no help to it.
  [[nodiscard]] double seconds(int in_hand) const {
    return in_hand < least_ ? 0 : (in_hand - 1) * pace_;
  }

 private:
  /// A longer step is more likely a pause, for validation say.
  static constexpr double kSlowestPace = 0.4;

  int least_;
  double pace_ = 0.025;
  std::optional<double> last_drop_;
};

}  // namespace stoker
