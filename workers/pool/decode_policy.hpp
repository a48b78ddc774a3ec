#pragma once

// Who decodes an image that both a worker and the GPU could: all the rules are in this file.
//
// JPEGs always go to the GPU: a core would need a second to save it a few milliseconds. Workers
// decode the costly kinds, such as PNG, for as long as they keep up with the training loop, since
// that leaves the GPU to the model. The measure is *slack*: the seconds for which the loop can go
// on with the batches that are complete. The loader estimates it with a SlackMeter, and passes it
// through its feed to the DecodePolicy of the pool, which may be in the daemon. Neither class has a
// clock.

#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <optional>

#include "shm/record.hpp"
#include "stoker/options.hpp"

namespace stoker {

/// Whether the options let the GPU decode. Workers and rings are sized by this, before the device
/// is known.
inline bool may_decode_on_gpu(const Options& options) {
  return options.device != Device::cpu() && options.decode != DecodeMode::workers;
}

/// Estimates a loader's slack.
///
/// After the workers have fallen behind, it reports none for a number of batches, which grows if
/// that keeps happening. Workers that can decode only a part of the images save the GPU next to
/// nothing, and take cores from the loop.
class SlackMeter {
 public:
  /// None unless the mode leaves the choice to Stoker. Without a meter the slack stays 0.
  static std::optional<SlackMeter> for_mode(DecodeMode mode, int buffers);

  explicit SlackMeter(int buffers);

  /// The loop dropped the batch in this buffer at this time.
  void on_drop(int buffer, double now);

  /// A seek discards the ready batches. This keeps that from counting as the workers falling
  /// behind.
  void on_seek();

  /// Returns the slack. `incomplete` counts the batches that are being loaded, and `held` those
  /// that the loop has taken and not dropped. `is_still_read` says whether the loop's stream has
  /// yet to finish with a dropped buffer.
  [[nodiscard]] double update(int incomplete, int held,
                              const std::function<bool(int buffer)>& is_still_read);

  /// Whether the slack shrinks by itself, as the loop's stream gets on with dropped batches.
  [[nodiscard]] bool needs_polling() const { return !still_read_.empty(); }

 private:
  /// In batches. The first pause is short, since any one stall leaves the workers behind.
  static constexpr int kShortestPause = 8;

  int buffers_;
  int least_ready_;  ///< With fewer batches ready there is no slack.
  double seconds_per_batch_ = 0.025;
  std::optional<double> last_drop_;
  std::deque<int> still_read_;  ///< Dropped buffers, the oldest first.
  std::optional<int> kept_up_;  ///< Counts batches while there is slack.
  int pause_left_ = 0;          ///< Batches to go until slack is reported again.
  int next_pause_ = kShortestPause;
};

/// Decides, for each slice of a task that asks for packed images, whether a worker decodes the
/// costly ones instead. It learns from the workers' reports what a row costs either way.
class DecodePolicy {
 public:
  /// The slices that a worker holds: one to do and one to follow, so that it never has to wait.
  static constexpr std::size_t kSlicesPerWorker = 2;

  /// The most workers that take part in a task that asks for packed images.
  struct Limits {
    /// When the loop is waiting for the batch. It is at least 1.
    int urgent = std::numeric_limits<int>::max();

    /// With slack: the cores that the loop can spare. If that is 0, one worker packs every image.
    int spare = std::numeric_limits<int>::max();
  };

  struct Choice {
    Handoff handoff = Handoff::finished;
    std::optional<double> seconds_per_row{};  ///< None until it has been measured.
    std::optional<double> most_seconds{};     ///< Set if the slice is decoded out of the slack.
  };

  explicit DecodePolicy(Limits limits) : limits_(limits) {}

  void set_slack(double seconds) { slack_ = seconds; }

  /// A worker took this long for some rows of a slice.
  void on_progress(Handoff handoff, double seconds, std::size_t rows);

  [[nodiscard]] std::size_t most_workers(Handoff asked) const;

  /// For the next slice of a task that asks for this handoff.
  Choice choose(Handoff asked);

 private:
  /// Sums over recent rows, in which the older ones fade.
  struct Cost {
    double seconds = 0;
    double rows = 0;

    [[nodiscard]] std::optional<double> per_row() const;
    void fade();
  };

  Limits limits_;
  double slack_ = 0;
  std::map<Handoff, Cost> costs_;
};

}  // namespace stoker
