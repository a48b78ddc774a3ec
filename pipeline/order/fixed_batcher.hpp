#pragma once

#include "pipeline/order/batcher.hpp"
#include "pipeline/order/window_shuffle.hpp"
#include "stoker/pipeline.hpp"

namespace stoker {

/// Divides an epoch's positions into batches of one size. A call's time grows only with the rows
/// that it returns, and with the tracks.
class FixedBatcher final : public Batcher {
 public:
  struct Settings {
    std::int64_t positions = 1;  ///< In an epoch.
    std::int64_t batch_size = 1;
    LastBatch last_batch = LastBatch::keep;
    int rank = 0;
    int world = 1;

    /// The sampler's. With more than one, a step is divided among ranks by track, not in slices.
    std::int64_t tracks = 1;
  };

  explicit FixedBatcher(const Settings& settings);

  [[nodiscard]] std::int64_t positions() const override { return settings_.positions; }
  [[nodiscard]] std::int64_t most_rows() const override { return settings_.batch_size; }
  [[nodiscard]] bool is_between_batches(Cursor /*cursor*/) const override { return true; }
  [[nodiscard]] Cursor start(std::int64_t epoch, Cursor known) const override;
  [[nodiscard]] std::int64_t steps_left(Cursor cursor) const override;
  [[nodiscard]] std::optional<Cursor> settle(Cursor cursor) const override;
  [[nodiscard]] Step step(Cursor cursor) const override;

  /// Lines up a step's `count` positions from `first`, as `TrackDealer::deal` does.
  using Deal = std::function<std::vector<std::int64_t>(std::int64_t first, std::int64_t count,
                                                       std::int64_t skipped, std::int64_t rows)>;

  /// The step with the rows that `deal` gives this rank, or with a slice if that is null.
  [[nodiscard]] Step dealt_step(Cursor cursor, const Deal& deal) const;

  /// The positions that the step at a cursor takes, over all ranks.
  [[nodiscard]] std::int64_t covered_by(Cursor cursor) const;

 private:
  [[nodiscard]] bool has_step(Cursor cursor) const { return steps_left(cursor) > 0; }

  Settings settings_;
  std::int64_t stride_;  ///< The positions that a whole step covers, over all ranks.
  TrackDealer dealer_;
};

}  // namespace stoker
