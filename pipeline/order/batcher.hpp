#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "pipeline/order/sampler.hpp"
#include "stoker/pipeline.hpp"

namespace stoker {

/// Epochs are counted in 32 bits in every draw.
constexpr std::int64_t kMaxEpoch = (std::int64_t{1} << 31) - 1;

/// A point between two steps, the same on every rank.
struct Cursor {
  std::int64_t epoch = 0;
  std::int64_t step = 0;

  /// The next position. -n stands for the last n positions before this epoch: the carry.
  std::int64_t position = 0;

  friend bool operator==(const Cursor&, const Cursor&) = default;
};

/// Whether a sample may replace the one in a row.
using Fits = std::function<bool(std::size_t row, std::int64_t sample)>;

/// One rank's part of one step.
struct Step {
  Cursor at;
  Cursor next;  ///< After an epoch's last step, the start of the next epoch.
  std::vector<Place> places;
  std::int64_t padding = 0;  ///< The padding rows that follow them.
  Fits fits{};               ///< Null if any may. The batcher must outlive it.
};

class TokenBatcher;

/// Deals positions to steps and ranks. Every answer takes constant time, but for the rows it lists.
/// With a token budget it may plan a window, and `steps_left` plans all that are left.
class Batcher {
 public:
  struct Settings {
    std::int64_t positions = 1;   ///< In an epoch.
    std::int64_t batch_size = 1;  ///< With a token budget, the most rows that a batch can have.
    LastBatch last_batch = LastBatch::keep;
    int rank = 0;
    int world = 1;
  };

  explicit Batcher(const Settings& settings, std::shared_ptr<const TokenBatcher> tokens = nullptr);

  [[nodiscard]] std::int64_t positions() const { return settings_.positions; }
  [[nodiscard]] std::int64_t most_rows() const { return settings_.batch_size; }

  /// Whether a step can begin at a position that the epoch has.
  [[nodiscard]] bool is_between_batches(Cursor cursor) const;

  /// The start of an epoch, in a run that passes through `known`.
  [[nodiscard]] Cursor start(std::int64_t epoch, Cursor known = {}) const;

  /// The steps from a cursor to the end of its epoch.
  [[nodiscard]] std::int64_t steps_left(Cursor cursor) const;

  /// The first cursor from this one on that has a step; none if every later epoch is empty.
  /// With a token budget, none if the next one is.
  [[nodiscard]] std::optional<Cursor> settle(Cursor cursor) const;

  /// The step at a cursor that has one.
  [[nodiscard]] Step step(Cursor cursor) const;

 private:
  [[nodiscard]] bool has_step(Cursor cursor) const;

  /// The positions that the step at a cursor takes, over all ranks.
  [[nodiscard]] std::int64_t covered_by(Cursor cursor) const;

  Settings settings_;
  std::shared_ptr<const TokenBatcher> tokens_;
  std::int64_t stride_;  ///< The positions that a whole step covers, over all ranks.
};

}  // namespace stoker
