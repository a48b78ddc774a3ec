#include "workers/program/values/column.hpp"

#include <fmt/core.h>

#include "base/system/faults.hpp"

namespace stoker {

ColumnValue::ColumnValue(Source& source, const Index& index, std::vector<std::size_t> columns,
                         WorkerContext context)
    : LazyValue(context), source_(source), index_(index), columns_(std::move(columns)) {}

void ColumnValue::locate(std::int64_t sample) {
  meter().enter(Meter::kRead);
  located_ = {};  // So that no more files are open than there are columns.
  located_ = source_.locate(index_, sample, columns_);
  open({});
  if (shared_) bytes();
}

void ColumnValue::prefetch(std::int64_t sample) {
  for (const std::size_t column : columns_) source_.prefetch(index_, sample, column);
}

void ColumnValue::begin(Place /*place*/) {
  const Column& column = index_.catalog().schema[located_.column];
  const std::size_t stored = located_.value.size();
  if (column.kind == Column::Kind::bytes) {
    if (const auto bytes = located_.value.in_memory()) {
      set_bytes(*bytes);
      meter().count_read(stored);
    } else {
      set_size(stored);
    }
    return;
  }
  if (const Source::SampleType* sample_type = source_.sample_type(located_.column)) {
    set_limited_type({sample_type->dtype, sample_type->shape});
    return;
  }
  TensorType type{column.dtype, column.shape};
  if (column.varies()) {
    type.shape.extents[0] = 1;
    type.shape.extents[0] = checked_extent(stored / std::max<std::size_t>(type.bytes(), 1));
  }
  set_type(type);
  if (size() != stored) {
    throw BadData(fmt::format("the column \"{}\" holds {}, and the source gave {} bytes",
                              column.name, to_string(ValueType::of(column)), stored));
  }
}

void ColumnValue::make(MutableBytes out) {
  meter().enter(Meter::kRead);
  located_.value.read(out);
  meter().count_read(out.size());
}

}  // namespace stoker
