#include "pipeline/packing/row_builder.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "pipeline/pixels/elements.hpp"

namespace stoker {
namespace {

/// `out` holds whole elements of the pattern.
void fill_with(std::uint64_t pattern, MutableBytes out) {
  for (; out.size() >= sizeof pattern; out = out.subspan(sizeof pattern)) {
    std::memcpy(out.data(), &pattern, sizeof pattern);
  }
  if (!out.empty()) std::memcpy(out.data(), &pattern, out.size());
}

std::size_t step_of(const PackedColumn& packed) {
  return packed.elements * size_of(packed.column.dtype);
}

}  // namespace

RowBuilder::RowBuilder(std::vector<PackedColumn> columns)
    : columns_(std::move(columns)), length_(to_size(columns_.front().column.shape.extents[0])) {
  for (const PackedColumn& packed : columns_) rows_.emplace_back(length_ * step_of(packed));
}

void RowBuilder::clear() {
  documents_.clear();
  used_ = 0;
}

void RowBuilder::add(std::int32_t length, const Read& read) {
  const std::size_t count = to_size(length);
  if (count > length_ - used_) throw LastingFault("its documents are longer than was planned");
  for (std::size_t number = 0; number < columns_.size(); ++number) {
    const PackedColumn& packed = columns_[number];
    const std::size_t step = step_of(packed);
    const MutableBytes out = std::span(rows_[number]).subspan(used_ * step, count * step);
    if (packed.stored == packed.column.dtype) {
      read(number, out);
    } else {
      const MutableBytes stored = stored_.take(count * packed.stored_step());
      read(number, stored);
      cast_elements(packed.stored, stored, packed.column.dtype, out);
    }
    if (count > 0 && packed.column.name == kLabelsColumn)
      fill_with(packed.padding, out.first(step));
  }
  if (count > 0) documents_.push_back(length);
  used_ += count;
}

Bytes RowBuilder::finish(std::size_t column) {
  if (column < columns_.size()) {
    const PackedColumn& packed = columns_[column];
    fill_with(packed.padding, std::span(rows_[column]).subspan(used_ * step_of(packed)));
    return rows_[column];
  }
  if (column == columns_.size()) {
    positions_.resize(length_);
    auto at = positions_.begin();
    for (const std::int32_t length : documents_) {
      std::iota(at, at + length, 0);
      at += length;
    }
    std::fill(at, positions_.end(), 0);
    return bytes_of(positions_);
  }
  segments_.resize(length_);
  auto at = segments_.begin();
  for (std::int32_t id = 0; const std::int32_t length : documents_) {
    at = std::fill_n(at, length, ++id);
  }
  std::fill(at, segments_.end(), 0);
  return bytes_of(segments_);
}

}  // namespace stoker
