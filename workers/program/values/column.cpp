#include "workers/program/values/column.hpp"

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
  const auto [dtype, shape] = stored_type(source_, column, located_.column, stored);
  set_limited_type({dtype, shape});
}

void ColumnValue::make(MutableBytes out) {
  meter().enter(Meter::kRead);
  located_.value.read(out);
  meter().count_read(out.size());
}

}  // namespace stoker
