#include "pipeline/packing/row_plan.hpp"

#include <algorithm>

#include "base/math/permutation.hpp"
#include "base/math/random.hpp"

namespace stoker {
namespace {

std::int64_t rows_for(std::int64_t items, std::int64_t in_row) {
  return (items + in_row - 1) / in_row;
}

/// What is left of a document after its full rows.
DocumentPart rest_of(DocumentPart part, std::int32_t row_length) {
  part.length = part.whole % row_length;
  part.begin = part.whole - part.length;
  return part;
}

DocumentPart full_row_of(DocumentPart part, std::int64_t row, std::int32_t row_length) {
  part.begin = static_cast<std::int32_t>(row * row_length);
  part.length = row_length;
  return part;
}

}  // namespace

RowPlan::RowPlan(const Packed& spec, const Arrays& arrays)
    : method_(spec.method),
      length_(static_cast<std::int32_t>(spec.length)),
      key_(0),
      arrays_(arrays),
      documents_(static_cast<std::int64_t>(arrays.documents.size())),
      rows_(static_cast<std::int64_t>(arrays.reach[arrays.reach.size() - 1])) {
  if (method_ != Packed::Method::split) return;
  tokens_ = rows_;
  rows_ = rows_for(tokens_, length_);
}

RowPlan::RowPlan(const Packed& spec, std::int64_t documents, std::int32_t length)
    : method_(spec.method),
      length_(static_cast<std::int32_t>(spec.length)),
      key_(Hash().add(Packed::name).add(spec.seed).value()),
      documents_(documents),
      common_length_(length),
      tokens_(documents * length),
      rows_(rows_for(tokens_, length_)) {
  if (method_ == Packed::Method::split) return;
  const std::int32_t rest = length % length_;
  rows_ = (documents * (length / length_)) + (rest == 0 ? 0 : rows_for(documents, length_ / rest));
}

std::size_t RowPlan::first_group_past(std::uint64_t reach) const {
  const IndexArray<std::uint64_t> all = arrays_.value().reach;
  std::size_t low = 0;
  for (std::size_t high = all.size(); low < high;) {
    const std::size_t middle = (low + high) / 2;
    if (all[middle] > reach) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

DocumentPart RowPlan::document_at(std::size_t entry) const {
  if (!arrays_)
    return {permute(key_, documents_, static_cast<std::int64_t>(entry)), common_length_};
  const std::uint32_t document = arrays_->documents[entry];
  return {document, std::max(arrays_->lengths[document], 0)};
}

void RowPlan::find(std::int64_t row, std::vector<DocumentPart>& parts) const {
  parts.clear();
  if (method_ == Packed::Method::split) {
    find_split(row, parts);
  } else if (arrays_) {
    find_fitted(row, parts);
  } else {
    find_fitted_alike(row, parts);
  }
}

void RowPlan::find_fitted(std::int64_t row, std::vector<DocumentPart>& parts) const {
  const Arrays& arrays = arrays_.value();
  const std::size_t group = first_group_past(to_size(row));
  const bool is_last = to_size(row) + 1 == arrays.reach[group];
  std::int64_t skipped = row - static_cast<std::int64_t>(group == 0 ? 0 : arrays.reach[group - 1]);
  const std::size_t end = arrays.group_ends[group];
  for (std::size_t entry = group == 0 ? 0 : arrays.group_ends[group - 1]; entry < end; ++entry) {
    const DocumentPart whole = document_at(entry);
    const std::int32_t full_rows = whole.whole / length_;
    if (skipped >= 0 && skipped < full_rows) {
      parts.push_back(full_row_of(whole, skipped, length_));
    } else if (is_last) {
      parts.push_back(rest_of(whole, length_));
    }
    skipped -= full_rows;
  }
}

void RowPlan::find_fitted_alike(std::int64_t row, std::vector<DocumentPart>& parts) const {
  const std::int64_t full_rows = common_length_ / length_;
  if (row < documents_ * full_rows) {
    parts.push_back(full_row_of(document_at(to_size(row / full_rows)), row % full_rows, length_));
    return;
  }
  const std::int64_t in_row = length_ / (common_length_ % length_);
  const std::int64_t first = (row - (documents_ * full_rows)) * in_row;
  for (std::int64_t entry = first; entry < std::min(first + in_row, documents_); ++entry) {
    parts.push_back(rest_of(document_at(to_size(entry)), length_));
  }
}

void RowPlan::find_split(std::int64_t row, std::vector<DocumentPart>& parts) const {
  const std::int64_t begin = row * length_;
  const std::int64_t end = std::min(begin + length_, tokens_);
  std::size_t entry = 0;
  std::int64_t at = 0;  // Where that entry starts.
  if (!arrays_) {
    entry = to_size(begin / common_length_);
    at = begin - (begin % common_length_);
  } else if (const std::size_t group = row == 0 ? 0 : first_group_past(to_size(begin - 1));
             group > 0) {
    entry = arrays_->group_ends[group - 1];
    at = static_cast<std::int64_t>(arrays_->reach[group - 1]);
  }
  for (; entry < to_size(documents_) && (at < end || end == tokens_); ++entry) {
    DocumentPart part = document_at(entry);
    const std::int64_t start = std::exchange(at, at + part.whole);
    if (start < begin && at <= begin) continue;
    part.begin = static_cast<std::int32_t>(std::max(start, begin) - start);
    part.length = static_cast<std::int32_t>(std::min(at, end) - start) - part.begin;
    parts.push_back(part);
  }
}

}  // namespace stoker
