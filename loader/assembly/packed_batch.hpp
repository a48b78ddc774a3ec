#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "loader/collators/collator.hpp"

namespace stoker {

/// The part of a batch's layout that a `PackedForm` describes: room for the narrow rows as they
/// arrive, and the tensors that are made from them.
class PackedBatch {
 public:
  /// Takes all its room in `buffer`. The form must outlive this.
  PackedBatch(const PackedForm& form, std::size_t rows, BufferPlan& buffer);

  /// Whether the field is a column that workers send narrow.
  [[nodiscard]] bool is_narrow(std::size_t field) const;

  /// Returns the offset for a row of such a field. Throws WorkerError if none can have that size.
  std::size_t place(std::size_t field, std::size_t row, std::size_t bytes);

  /// Adds the moves that make the tensors. `host_bytes` is by field and row, and is empty in
  /// padding rows. Throws WorkerError if the documents of a row do not fit in it.
  void close(const std::vector<std::vector<std::string>>& host_bytes, BufferPlan& buffer);

  // The rest is valid after `close`. `made` is a number in `PackedForm::made`.

  /// Empty for a number on the host.
  [[nodiscard]] const std::optional<PlacedTensor>& tensor(std::size_t made) const {
    return tensors_[made];
  }
  [[nodiscard]] std::int64_t number(std::size_t made) const;

  /// The positions that documents fill, and the others.
  [[nodiscard]] std::int64_t tokens() const { return tokens_; }
  [[nodiscard]] std::int64_t padding() const;

 private:
  /// A document, or a row's padding.
  struct Run {
    std::uint32_t row = 0;
    std::int32_t begin = 0;  ///< In the row.
    std::int32_t length = 0;
    std::int32_t id = 0;  ///< As in `segment_ids`.
  };

  [[nodiscard]] PlacedTensor placed(std::size_t made) const;
  void find_runs(const std::vector<std::string>& rows);
  [[nodiscard]] Move widening(std::size_t made, std::size_t row, std::size_t begin,
                              std::size_t count) const;
  void make_values(std::size_t made, BufferPlan& buffer) const;
  void make_by_document(std::size_t made, BufferPlan& buffer) const;
  void make_cumulative_lengths(std::size_t made, BufferPlan& buffer) const;

  const PackedForm* form_;
  std::size_t rows_;
  std::vector<std::size_t> sent_offsets_;
  std::vector<std::size_t> made_offsets_;
  std::vector<std::uint8_t> widths_;  ///< Of the elements that were sent, by column and then row.
  std::vector<Run> runs_;
  std::vector<std::optional<PlacedTensor>> tensors_;
  std::int64_t tokens_ = 0;
  std::int32_t longest_ = 0;
};

}  // namespace stoker
