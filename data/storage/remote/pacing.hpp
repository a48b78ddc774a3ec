#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace stoker {

/// Decides how many requests to keep in flight, when to send one a second time, and how long to
/// pause after a failure. It has no threads, clocks or system calls; all times are in seconds.
class Pacing {
 public:
  static constexpr double kMostInFlight = 64;

  /// It grows with each answer, and halves when a server asks to slow down.
  [[nodiscard]] std::size_t window() const { return static_cast<std::size_t>(window_); }

  void on_answer(std::uint64_t bytes, double seconds_to_answer, double seconds) {
    smooth(latency_, seconds_to_answer);
    if (bytes >= kTimedBytes) {
      smooth(seconds_a_byte_, (seconds - seconds_to_answer) / static_cast<double>(bytes));
    }
    window_ = std::min(window_ + (throttled_at_ ? 4 / window_ : 1), kMostInFlight);
    hedges_left_ = std::min(hedges_left_ + kHedgesAnAnswer, kMostHedgesSaved);
  }

  /// The requests that were in flight together count as one complaint.
  void on_throttle(double now) {
    if (throttled_at_ && now - *throttled_at_ < std::max(latency_.value_or(0), 0.1)) return;
    throttled_at_ = now;
    window_ = std::max(window_ / 2, 4.0);
  }

  /// Whether a request that has taken this long is to be sent again beside the first. Few are, so
  /// that a server which is slow for everyone does not get twice the work.
  bool hedges(std::uint64_t bytes, double seconds) {
    const double usual =
        latency_.value_or(kFirstLatency) +
        (static_cast<double>(bytes) * seconds_a_byte_.value_or(kFirstSecondsAByte));
    if (hedges_left_ < 1 || seconds < std::max(4 * usual, kSoonestHedge)) return false;
    hedges_left_ -= 1;
    return true;
  }

  /// `chance` is uniform in [0, 1), and keeps workers from coming back all at once.
  static double pause_after(int failures, double chance) {
    const double longest = 0.05 * static_cast<double>(1U << std::min(failures - 1, 7));
    return longest * (1 + chance) / 2;
  }

 private:
  static constexpr std::uint64_t kTimedBytes = 64 << 10;
  static constexpr double kFirstLatency = 0.5;
  static constexpr double kFirstSecondsAByte = 1 / 20e6;
  static constexpr double kSoonestHedge = 0.25;
  static constexpr double kHedgesAnAnswer = 0.05;
  static constexpr double kMostHedgesSaved = 16;

  static void smooth(std::optional<double>& mean, double value) {
    mean = mean ? *mean + ((value - *mean) / 8) : value;
  }

  double window_ = 16;
  double hedges_left_ = kMostHedgesSaved;
  std::optional<double> latency_;
  std::optional<double> seconds_a_byte_;
  std::optional<double> throttled_at_;
};

}  // namespace stoker
