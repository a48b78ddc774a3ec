#include "workers/wrappers/mixture/part_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/system/faults.hpp"
#include "pipeline/pixels/elements.hpp"
#include "workers/wrappers/mixture/part_classes.hpp"

namespace stoker {
namespace {

[[noreturn]] void refuse_unlisted_class(std::size_t label) {
  throw BadData(
      fmt::format(R"(its label is {}, whose name in its part is "{}")", label, Catalog::kNoClass));
}

}  // namespace

PartReader::PartReader(std::shared_ptr<const Index> index, std::shared_ptr<Source> source,
                       const Catalog& mixed, std::span<const std::uint8_t> renumbered)
    : index_(std::move(index)), source_(std::move(source)), mixed_(mixed) {
  const Catalog& catalog = index_->catalog();
  for (std::size_t column = 0; column < renumbered.size(); ++column) {
    const std::size_t own = column_named(catalog.schema, mixed.schema[column].name);
    columns_.push_back({own, renumbered[column] != 0 && holds_classes(catalog, own)});
  }
  if (std::ranges::any_of(columns_, &Mapped::renumbers)) {
    labels_ = numbers_among(mixed.classes, catalog.classes);
  }
}

bool PartReader::has(std::int64_t sample, std::size_t column) const {
  return !lacks(column) && source_->has(*index_, sample, columns_[column].own);
}

void PartReader::prefetch(std::int64_t sample, std::size_t column) const {
  if (!lacks(column)) source_->prefetch(*index_, sample, columns_[column].own);
}

Value PartReader::open(std::int64_t sample, std::size_t column, Source::SampleType& type,
                       Buffer& buffer) {
  const auto [own, renumbers] = columns_[column];
  Value value = source_->locate(*index_, sample, {&own, 1}).value;
  const Column& wanted = mixed_.schema[column];
  if (wanted.kind == Column::Kind::bytes) return value;
  type = stored_type(*source_, index_->catalog().schema[own], own, value.size());
  if (wanted.kind == Column::Kind::any_tensor && !renumbers) return value;
  const DType dtype = wanted.kind != Column::Kind::any_tensor ? wanted.dtype
                      : is_integer(type.dtype)                ? DType::int64
                                                              : type.dtype;
  if (dtype == type.dtype && !renumbers) return value;

  // The buffer has room for the spread classes, the cast numbers and the stored ones, in that
  // order.
  const bool spreads = renumbers && !is_integer(dtype);
  const std::size_t cast_bytes = type.shape.elements() * size_of(dtype);
  const std::size_t spread_bytes = spreads ? mixed_.classes.size() * size_of(dtype) : 0;
  const MutableBytes all = buffer.take(spread_bytes + cast_bytes + value.size());
  const MutableBytes cast = all.subspan(spread_bytes, cast_bytes);
  value.read(all.last(value.size()));
  cast_elements(std::exchange(type.dtype, dtype), all.last(value.size()), dtype, cast);
  const std::int64_t written = value.written(index_->digests().listed);
  if (spreads) {
    spread_classes(cast, all.first(spread_bytes));
    type.shape = Shape::of({static_cast<std::int32_t>(mixed_.classes.size())});
    return Value(all.first(spread_bytes), written);
  }
  if (renumbers) renumber_labels(cast);
  return Value(cast, written);
}

// A negative label, such as -100, stands for no class, and stays.
void PartReader::renumber_labels(MutableBytes labels) const {
  for (std::size_t at = 0; at < labels.size(); at += sizeof(std::int64_t)) {
    std::int64_t label = 0;
    std::memcpy(&label, &labels[at], sizeof label);
    if (label >= std::ssize(labels_)) {
      throw BadData(
          fmt::format("its label is {}, and its part has {} classes", label, labels_.size()));
    }
    if (label < 0) continue;
    if (labels_[to_size(label)] < 0) refuse_unlisted_class(to_size(label));
    std::memcpy(&labels[at], &labels_[to_size(label)], sizeof label);
  }
}

void PartReader::spread_classes(Bytes own, MutableBytes mixed) const {
  const std::size_t each = mixed.size() / mixed_.classes.size();
  if (own.size() != labels_.size() * each)
    throw BadData("it does not have a number for each class");
  std::ranges::fill(mixed, 0);
  for (std::size_t label = 0; label < labels_.size(); ++label) {
    const Bytes number = own.subspan(label * each, each);
    if (labels_[label] >= 0) {
      copy_bytes(number, &mixed[to_size(labels_[label]) * each]);
    } else if (std::ranges::max(number) != 0) {
      refuse_unlisted_class(label);
    }
  }
}

}  // namespace stoker
