#pragma once

#include <deque>
#include <mutex>
#include <span>

#include "pipeline/order/batcher.hpp"

namespace stoker {

/// Yields the batches that the caller has asked for, in that order. All are steps of epoch 0, which
/// goes on for as long as requests come.
class RequestedBatcher final : public Batcher {
 public:
  /// `samples` is the size of the source.
  RequestedBatcher(std::int64_t samples, std::int64_t most_rows)
      : samples_(samples), most_rows_(most_rows) {}

  /// Returns the cursor of the new step. `key` takes the place of the epoch and the position in its
  /// rows' random draws. Throws Error if the batch is empty or too large, or a sample is not there.
  Cursor add(std::span<const std::int64_t> samples, std::uint64_t key);

  /// No step before this cursor will be asked for again.
  void forget_before(Cursor cursor);

  [[nodiscard]] std::int64_t positions() const override { return samples_; }
  [[nodiscard]] std::int64_t most_rows() const override { return most_rows_; }
  [[nodiscard]] bool is_between_batches(Cursor /*cursor*/) const override { return false; }

  /// The cursor after all the requests so far.
  [[nodiscard]] Cursor start(std::int64_t epoch, Cursor known) const override;

  [[nodiscard]] std::int64_t steps_left(Cursor cursor) const override;
  [[nodiscard]] std::optional<Cursor> settle(Cursor cursor) const override;
  [[nodiscard]] Step step(Cursor cursor) const override;

 private:
  struct Request {
    std::vector<std::int64_t> samples;
    std::uint64_t key = 0;
  };

  std::int64_t samples_;
  std::int64_t most_rows_;

  mutable std::mutex mutex_;
  std::deque<Request> requests_;
  std::int64_t first_step_ = 0;  ///< That of `requests_.front()`.
};

}  // namespace stoker
