#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/order/sampler.hpp"
#include "stoker/pipeline.hpp"
#include "stoker/state.hpp"

namespace stoker {

/// Random draws have 32 bits for the epoch.
constexpr std::int64_t kMaxEpoch = (std::int64_t{1} << 31) - 1;

struct MixtureOffsets;

/// A point between two steps, the same on every rank.
struct Cursor {
  std::int64_t epoch = 0;
  std::int64_t step = 0;

  /// The next position. With `rollover`, -n means that n positions before this epoch come first.
  std::int64_t position = 0;

  // For an order that needs more than a position. They mean something only to the batcher that gave
  // them, and are 0 at the start of an epoch.
  std::int64_t origin = 0;
  std::int64_t frontier = 0;

  /// What a mixture's order has taken over from a state. Null if it runs as from its start.
  std::shared_ptr<const MixtureOffsets> offsets{};

  friend bool operator==(const Cursor&, const Cursor&) = default;
};

/// Whether `sample` may replace the bad sample in `row` without breaking the token budget.
using Fits = std::function<bool(std::size_t row, std::int64_t sample)>;

/// Draws the sample to try in the place of `bad`. None if there is no use in further attempts.
using Replacement =
    std::function<std::optional<std::int64_t>(std::int64_t bad, Place place, int attempt)>;

/// One rank's part of one step. One without rows is not a batch: it marks that a stream has failed,
/// or that its epoch has ended.
struct Step {
  Cursor at;
  Cursor next;  ///< After an epoch's last step, the start of the next epoch.
  std::vector<Place> places{};
  std::int64_t padding = 0;  ///< How many padding rows follow them.
  Fits fits{};               ///< Null if any sample fits. The batcher must outlive it.

  /// The sample at each place. Empty if that is for the sampler to say.
  std::vector<std::int64_t> samples{};

  /// Null if it is for the sampler to replace a bad sample. The batcher must outlive it.
  Replacement replacement{};

  /// The sampler knows no samples, so a bad one is replaced by another of this step.
  bool within_stream = false;
  std::string snapshots{};       ///< For the state after this step.
  std::exception_ptr failure{};  ///< Thrown in the place of a step without rows.
};

/// Yields this rank's rows for each step. A cursor always gives the same step. `is_known` and
/// `step` are called on the loader's thread, and the others on any thread.
class Batcher {
 public:
  Batcher() = default;
  Batcher(const Batcher&) = delete;
  Batcher& operator=(const Batcher&) = delete;
  virtual ~Batcher() = default;

  /// The positions in an epoch, over all ranks.
  [[nodiscard]] virtual std::int64_t positions() const = 0;

  /// No batch has more.
  [[nodiscard]] virtual std::int64_t most_rows() const = 0;

  /// Whether a step can begin here, so that a state may name this cursor.
  [[nodiscard]] virtual bool is_between_batches(Cursor cursor) const = 0;

  /// The start of an epoch. With `rollover` that depends on the positions carried over, which are
  /// worked out from `known`, an earlier cursor of the same run.
  [[nodiscard]] virtual Cursor start(std::int64_t epoch, Cursor known) const = 0;

  /// An epoch's `start` for a caller whose state is at `reached`. Only an order that runs on across
  /// epochs needs to change it.
  [[nodiscard]] virtual Cursor start_after(const Cursor& /*reached*/, Cursor start) const {
    return start;
  }

  /// The steps from a cursor to the end of its epoch.
  [[nodiscard]] virtual std::int64_t steps_left(Cursor cursor) const = 0;

  /// Skips to the first cursor that has a step, which may be this one. Returns nullopt if no such
  /// step is known.
  [[nodiscard]] virtual std::optional<Cursor> settle(Cursor cursor) const = 0;

  /// Throws PipelineError if a state of this order still can't be resumed.
  virtual void admit(const State& /*state*/) const {}

  /// Where a state of this order goes on. Throws PipelineError.
  [[nodiscard]] virtual Cursor cursor_of(const State& state) const {
    return {state.epoch, state.step, state.position};
  }

  /// Adds to the state at a cursor what only this batcher knows.
  virtual void complete(const Cursor& /*cursor*/, DeferredState& /*state*/) const {}

  /// Whether the step at a cursor can be planned yet. A stream's items must be drawn first.
  [[nodiscard]] virtual bool is_known(Cursor /*cursor*/) const { return true; }

  /// The cursor must have a step, as those from `settle` do, and that step must be known.
  [[nodiscard]] virtual Step step(Cursor cursor) const = 0;
};

}  // namespace stoker
