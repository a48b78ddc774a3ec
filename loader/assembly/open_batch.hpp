#pragma once

#include <array>
#include <exception>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "loader/assembly/batch_layout.hpp"
#include "loader/assembly/validate.hpp"
#include "pipeline/order/batcher.hpp"
#include "stoker/batch.hpp"

namespace stoker {

/// What assembling any batch of a loader depends on.
struct AssemblyRules {
  const Plan& plan;
  const Index& index;
  Sampler sampler;
  OnError on_error = OnError::raise;

  /// The most bytes that a buffer holds, and what to tell the user if a batch takes more.
  std::size_t capacity = 0;
  std::string capacity_advice;

  /// If a row's files were written later than this, they have changed during the run.
  std::int64_t last_written = std::numeric_limits<std::int64_t>::max();
};

/// A batch whose every row is accounted for. With no rows and no failure, it marks an epoch's end.
struct Assembled {
  int buffer = 0;
  Cursor at;
  Cursor next;
  BatchLayout layout;
  std::vector<std::int64_t> index{};
  std::vector<BadSample> errors{};
  std::vector<std::vector<std::string>> host_bytes{};  ///< By field, then by row.

  std::string snapshots{};  ///< As in Step.

  // As in Stats.
  std::int64_t images = 0;
  std::int64_t gpu_images = 0;
  std::int64_t doubted_images = 0;
  std::int64_t tokens = 0;
  std::int64_t padding_tokens = 0;

  /// If set, this is thrown in the batch's place.
  std::exception_ptr failure{};

  /// What completes its tensors.
  std::vector<Move> moves{};
  std::vector<Mix> mixes{};

  /// Set once the back end has finished it.
  std::uint8_t* memory = nullptr;
};

/// One batch while its rows come in, in any order and any number of times. What it ends as does not
/// depend on that order. It has no threads, clocks or system calls.
class OpenBatch {
 public:
  OpenBatch(const AssemblyRules& rules, const Step& step, int buffer);

  /// The rows to load that have not been asked for yet: at first all, later the replacements.
  std::vector<TaskRow> take_requests() { return std::exchange(requests_, {}); }

  /// Likewise, the rows that the GPU rejected, which a worker must decode.
  std::vector<TaskRow> take_retries_on_cpu() { return std::exchange(retries_on_cpu_, {}); }

  /// Adds what the back end is to do with the record, if anything, to the pieces of its slot.
  void take(const CheckedRecord& checked, std::vector<Piece>& pieces);

  /// Call it once for each piece that was a packed image.
  void take(const DecodeStatus& status);

  /// Every worker that tried this row died. The batch fails without waiting for its other rows.
  void lose(const TaskRow& row, const std::string& reason);

  [[nodiscard]] bool awaits_only_decoding() const { return waiting_ == 0 && decoding_ > 0; }
  [[nodiscard]] bool complete() const { return waiting_ == 0 && decoding_ == 0; }
  [[nodiscard]] int buffer() const { return batch_.buffer; }

  /// The sample that is being loaded into a row. None in a stream, whose items do not come again.
  [[nodiscard]] std::optional<std::int64_t> sample_in(std::uint32_t row) const {
    return stream_items_ ? std::nullopt : std::optional(rows_[row].task.index);
  }

  /// Once, when it is complete.
  Assembled close();

 private:
  struct Row {
    TaskRow task;
    std::size_t fields_left = 0;  ///< 0 once the row is settled: loaded, masked or failed.
    bool padding = false;
    bool retry_on_cpu = false;  ///< The GPU rejected it, so packed images for it are ignored.
  };

  struct Value {
    std::uint64_t received = 0;
    bool whole = false;
    bool is_packed = false;
  };

  [[nodiscard]] Row* awaiting(std::uint32_t row, std::uint32_t attempt);
  [[nodiscard]] std::span<Value> values_of(const Row& row);
  void request(Row& row);
  void request_another(Row& row);
  bool request_replacement(Row& row);
  bool request_another_that_fits(Row& row);
  bool request_another_of_this_batch(Row& row);
  void settle(Row& row);
  void on_bad(Row& row, const std::string& message);
  void on_left_out(Row& row, std::uint32_t number, const std::string& message);
  void fail(Row& row, const std::exception_ptr& error);
  void place(const CheckedRecord& checked, std::size_t skipped, std::vector<Piece>& pieces);
  [[nodiscard]] std::string about(const Row& row, std::string_view text) const;
  [[nodiscard]] bool has_changed(const Value& value, const CheckedRecord& checked) const;
  [[nodiscard]] std::string describe(const BatchLayout::Misfit& misfit) const;
  [[nodiscard]] std::exception_ptr error_about(const Row& row, std::string_view problem) const;
  [[nodiscard]] std::exception_ptr lay_out();
  [[nodiscard]] std::vector<Mix> mixes() const;

  const AssemblyRules& rules_;
  Fits fits_;
  Replacement replacement_;
  std::optional<std::vector<std::int64_t>> stream_items_;  ///< The step's samples, for a stream.
  Assembled batch_;
  std::vector<Row> rows_;
  std::vector<Value> values_;  ///< By row, then by field.
  std::vector<TaskRow> requests_;
  std::vector<TaskRow> retries_on_cpu_;
  std::size_t waiting_ = 0;   ///< Rows that are not settled.
  std::size_t decoding_ = 0;  ///< Packed images whose status has not come.
  bool asked_for_shape_ = false;
  bool given_up_ = false;
  std::map<std::uint32_t, std::exception_ptr> failures_;  ///< By row.
  std::set<std::array<std::uint32_t, 3>> left_out_;       ///< The row, attempt and number of each.
};

}  // namespace stoker
