#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "pipeline/order/sampler.hpp"
#include "stoker/pipeline.hpp"

namespace stoker {

/// Random draws have 32 bits for the epoch.
constexpr std::int64_t kMaxEpoch = (std::int64_t{1} << 31) - 1;

/// A point between two steps, the same on every rank.
struct Cursor {
  std::int64_t epoch = 0;
  std::int64_t step = 0;

  /// The next position. With `rollover`, -n means that n positions before this epoch come first.
  std::int64_t position = 0;

  friend bool operator==(const Cursor&, const Cursor&) = default;
};

/// Whether `sample` may replace the bad sample in `row` without breaking the token budget.
using Fits = std::function<bool(std::size_t row, std::int64_t sample)>;

/// One rank's part of one step.
struct Step {
  Cursor at;
  Cursor next;  ///< After an epoch's last step, the start of the next epoch.
  std::vector<Place> places;
  std::int64_t padding = 0;  ///< How many padding rows follow them.
  Fits fits{};               ///< Null if any sample fits. The batcher must outlive it.
};

class TokenBatcher;

/// Divides an epoch's positions among steps and ranks. A call takes constant time, plus the rows
/// that it returns. With a token budget it may plan a window, and `steps_left` plans all the rest.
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

  /// Whether a step can begin here. Only a token budget rules out some positions.
  [[nodiscard]] bool is_between_batches(Cursor cursor) const;

  /// The start of an epoch. With `rollover` that depends on the positions carried over, which are
  /// worked out from `known`, an earlier cursor of the same run.
  [[nodiscard]] Cursor start(std::int64_t epoch, Cursor known = {}) const;

  /// The steps from a cursor to the end of its epoch.
  [[nodiscard]] std::int64_t steps_left(Cursor cursor) const;

  /// Skips to the first cursor that has a step, which may be this one. Returns nullopt if all later
  /// epochs are empty, or with a token budget, if the next one is.
  [[nodiscard]] std::optional<Cursor> settle(Cursor cursor) const;

  /// The cursor must have a step, as those from `settle` do.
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
