#pragma once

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
///
/// With many ranks a step spans several windows. A rank plans in full only the one that has its own
/// batch, and of the others finds the outlines: how many rows each batch has.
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

  /// A batch, by the first position of its window and its number there.
  struct Planned {
    std::int64_t first = 0;
    std::size_t number = 0;
    std::size_t rows = 0;
  };

  [[nodiscard]] bool has_step(Cursor cursor) const;
  [[nodiscard]] TokenWindow plan(Place first, bool with_offsets) const;
  [[nodiscard]] Window window_at(Place place) const;
  [[nodiscard]] Window outline_at(Place place) const;
  [[nodiscard]] std::vector<Planned> next_batches(Cursor cursor) const;
  [[nodiscard]] std::size_t batches_to_take(Cursor cursor, std::span<const std::size_t> rows) const;
  [[nodiscard]] Fits fits_for(const std::vector<Place>& places) const;

  Sampler sampler_;
  TokenCount count_;
  Settings settings_;

  mutable std::mutex mutex_;                             ///< Guards the caches below.
  mutable std::deque<std::pair<Place, Window>> recent_;  ///< Planned windows, by first place.
  mutable std::deque<std::pair<Place, Window>> outlines_;
  mutable std::size_t outlined_batches_ = 0;
  mutable std::optional<std::pair<Place, std::int64_t>> counted_;  ///< Batches left from a place.
};

}  // namespace stoker
