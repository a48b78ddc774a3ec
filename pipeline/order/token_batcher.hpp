#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <utility>

#include "pipeline/order/batcher.hpp"
#include "pipeline/order/token_window.hpp"

namespace stoker {

/// Divides batches of a token budget among steps and ranks. A call may plan a window, and
/// `steps_left` plans all the rest.
///
/// An epoch is one list of batches whatever the world size: those of its first window, then those
/// of the second, and so on. A step takes the next one for each rank. A cursor's position counts
/// the samples in the batches before it, so it names the one window that must be planned to go on.
class TokenBatcher final : public Batcher {
 public:
  struct Settings {
    std::int64_t window = 1;
    std::int64_t most_rows = 1;  ///< No batch has more.
    bool shuffle = false;
    std::uint64_t seed = 0;
    bool discard = false;
    int rank = 0;
    int world = 1;
  };

  TokenBatcher(Sampler sampler, TokenCount count, const Settings& settings);

  [[nodiscard]] std::int64_t positions() const override { return sampler_.size(); }
  [[nodiscard]] std::int64_t most_rows() const override { return settings_.most_rows; }
  [[nodiscard]] bool is_between_batches(Cursor cursor) const override;
  [[nodiscard]] Cursor start(std::int64_t epoch, Cursor /*known*/) const override {
    return {epoch, 0, 0};
  }
  [[nodiscard]] std::int64_t steps_left(Cursor cursor) const override;

  /// It looks no further than the next epoch.
  [[nodiscard]] std::optional<Cursor> settle(Cursor cursor) const override;

  [[nodiscard]] Step step(Cursor cursor) const override;

 private:
  using Window = std::shared_ptr<const TokenWindow>;

  /// A batch's positions are `first` plus its offsets.
  struct Planned {
    Window window;
    std::int64_t first = 0;
    std::span<const std::uint32_t> offsets;
  };

  [[nodiscard]] bool has_step(Cursor cursor) const;
  [[nodiscard]] TokenWindow plan(Place first) const;
  [[nodiscard]] Window window_at(Place place) const;
  [[nodiscard]] std::vector<Planned> next_batches(Cursor cursor) const;
  [[nodiscard]] std::size_t batches_to_take(Cursor cursor, std::span<const std::size_t> rows) const;
  [[nodiscard]] Fits fits_for(const std::vector<Place>& places) const;

  Sampler sampler_;
  TokenCount count_;
  Settings settings_;

  /// The most boundaries between windows that a step has crossed.
  mutable std::atomic<std::size_t> most_in_step_ = 0;

  mutable std::mutex mutex_;                             ///< Guards the two caches below.
  mutable std::deque<std::pair<Place, Window>> recent_;  ///< Planned windows, by first place.
  mutable std::optional<std::pair<Place, std::int64_t>> counted_;  ///< Batches left from a place.
};

}  // namespace stoker
