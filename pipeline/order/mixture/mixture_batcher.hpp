#pragma once

#include <memory>

#include "pipeline/order/fixed_batcher.hpp"
#include "pipeline/order/mixture/mixed_draws.hpp"

namespace stoker {

/// Batches of one size from a mixture. Each cursor hands its offsets on to the next.
class MixtureBatcher final : public Batcher {
 public:
  MixtureBatcher(std::shared_ptr<const MixedDraws> draws, const FixedBatcher::Settings& settings,
                 bool has_windows)
      : draws_(std::move(draws)), places_(settings), has_windows_(has_windows) {}

  [[nodiscard]] std::int64_t positions() const override { return places_.positions(); }
  [[nodiscard]] std::int64_t most_rows() const override { return places_.most_rows(); }
  [[nodiscard]] bool is_between_batches(Cursor /*cursor*/) const override { return true; }
  [[nodiscard]] Cursor start(std::int64_t epoch, Cursor known) const override;
  [[nodiscard]] Cursor start_after(const Cursor& reached, Cursor start) const override;
  [[nodiscard]] std::int64_t steps_left(Cursor cursor) const override {
    return places_.steps_left(cursor);
  }
  [[nodiscard]] std::optional<Cursor> settle(Cursor cursor) const override;
  [[nodiscard]] Cursor cursor_of(const State& state) const override;
  void complete(const Cursor& cursor, DeferredState& state) const override;
  [[nodiscard]] Step step(Cursor cursor) const override;

 private:
  [[nodiscard]] Cursor with_offsets_of(const Cursor& known, Cursor cursor) const;
  [[nodiscard]] FixedBatcher::Deal by_tracks(const Cursor& cursor) const;

  std::shared_ptr<const MixedDraws> draws_;
  FixedBatcher places_;
  bool has_windows_;  ///< Whether the parts are shuffled in windows of blocks.
};

}  // namespace stoker
