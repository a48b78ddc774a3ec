#pragma once

#include <exception>
#include <optional>

#include "pipeline/order/batcher.hpp"
#include "pipeline/spec/pipeline_spec.hpp"

namespace stoker {

/// What the batchers of all streams share. Every cursor has a step, though that may turn out to be
/// only the mark of the epoch's end. A subclass defines `is_known` and `step`.
class StreamBatcher : public Batcher {
 public:
  explicit StreamBatcher(const PipelineSpec& spec)
      : batch_size_(spec.batch_size), steps_(spec.order.steps) {}

  /// More than any stream reaches.
  [[nodiscard]] std::int64_t positions() const override { return std::int64_t{1} << 53; }
  [[nodiscard]] std::int64_t most_rows() const override { return batch_size_; }
  [[nodiscard]] bool is_between_batches(Cursor cursor) const override {
    return cursor.position >= 0;
  }
  [[nodiscard]] Cursor start(std::int64_t epoch, Cursor /*known*/) const override {
    return {epoch, 0, 0};
  }

  /// Throws Error unless the pipeline has `steps`.
  [[nodiscard]] std::int64_t steps_left(Cursor cursor) const override;
  [[nodiscard]] std::optional<Cursor> settle(Cursor cursor) const override;

 protected:
  /// The pipeline's `steps`.
  [[nodiscard]] std::optional<std::int64_t> steps() const { return steps_; }

  /// These two are steps without rows, and the next epoch follows either.
  static Step end_of_epoch(Cursor cursor) { return {cursor, {cursor.epoch + 1, 0, 0}}; }
  static Step failed_step(Cursor cursor, std::exception_ptr failure);

 private:
  std::int64_t batch_size_;
  std::optional<std::int64_t> steps_;
};

}  // namespace stoker
