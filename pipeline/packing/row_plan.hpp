#pragma once

// Decides which documents share a row, from their lengths alone.
//
// Documents are planned a window at a time, so the time is linear in their number and the memory is
// bounded. A window is made of blocks of consecutive documents from all over the source. So it has
// all lengths even if the source is sorted, and its rows still read from only a few places.
//
// A plan lists the documents in their new order, in groups. With `best_fit`, a group gives the full
// rows that are cut from its long documents, and then one row with all that is left. With `split`,
// a group is only a landmark in the joined tokens. A plan's size therefore depends on the number of
// documents, and not on that of rows.
//
// Saved states count rows, so the plan for given lengths and arguments must never change.

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/index/index_array.hpp"
#include "pipeline/index/index_parts.hpp"
#include "stoker/wrappers.hpp"

namespace stoker {

constexpr std::int64_t kMostPlannedDocuments = UINT32_MAX;

/// Makes the arrays of a `RowPlan`. `alive` is called after each window, with its documents.
std::vector<IndexPart> plan_rows(const Packed& spec, std::span<const std::int32_t> lengths,
                                 const std::function<void(std::uint64_t)>& alive);

/// What a row has of one document.
struct DocumentPart {
  std::int64_t document = 0;
  std::int32_t whole = 0;  ///< The document's length.
  std::int32_t begin = 0;
  std::int32_t length = 0;
};

/// Its functions throw IoFault if the arrays cannot be read.
class RowPlan {
 public:
  /// In the order that `plan_rows` returns them, after the lengths that it was given.
  struct Arrays {
    IndexArray<std::int32_t> lengths;
    IndexArray<std::uint32_t> documents;
    IndexArray<std::uint32_t> group_ends;  ///< In `documents`.
    IndexArray<std::uint64_t> reach;       ///< The rows, or for `split` the tokens, up to each end.
  };

  RowPlan(const Packed& spec, const Arrays& arrays);

  /// For documents that all have one length, which need no arrays.
  RowPlan(const Packed& spec, std::int64_t documents, std::int32_t length);

  [[nodiscard]] std::int64_t rows() const { return rows_; }

  /// Replaces `parts` by those of a row. An index gives a bad document the length 0, so each empty
  /// one is in some row too, where reading it shows whether it is bad.
  void find(std::int64_t row, std::vector<DocumentPart>& parts) const;

 private:
  [[nodiscard]] std::size_t first_group_past(std::uint64_t reach) const;
  [[nodiscard]] DocumentPart document_at(std::size_t entry) const;
  void find_fitted(std::int64_t row, std::vector<DocumentPart>& parts) const;
  void find_fitted_alike(std::int64_t row, std::vector<DocumentPart>& parts) const;
  void find_split(std::int64_t row, std::vector<DocumentPart>& parts) const;

  Packed::Method method_;
  std::int32_t length_;
  std::uint64_t key_;
  std::optional<Arrays> arrays_;
  std::int64_t documents_;
  std::int32_t common_length_ = 0;  ///< If there are no arrays.
  std::int64_t tokens_ = 0;         ///< Only for `split`.
  std::int64_t rows_ = 0;
};

}  // namespace stoker
