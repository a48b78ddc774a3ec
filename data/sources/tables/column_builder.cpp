#include "data/sources/tables/column_builder.hpp"

#include <algorithm>
#include <cmath>

#include "pipeline/pixels/elements.hpp"

namespace stoker {

ScannedColumn ScannedColumn::of(const JoinedColumn& column, std::size_t file,
                                const TableOutline& outline, FileLister& lister) {
  ScannedColumn found;
  if (column.use == JoinedColumn::Use::none) return found;
  const auto add = [&](Bytes chunk) {
    found.chunks.append(chunk);
    found.sizes.push_back(chunk.size());
  };
  const Shape& shape = column.type.shape;
  const bool needs_lengths =
      column.is_ordered_by && shape.rank > 0 && shape.extents[0] == Column::kVaries;
  if (column.leaves[file] == JoinedColumn::kAbsent) {
    Cell cell;
    if (!column.constants.empty() && column.constants[file]) {
      cell = {Cell::State::value, bytes_of(*column.constants[file])};
    }
    for (const std::int64_t rows : outline.groups) add(constant_chunk(cell, rows));
    if (needs_lengths) found.lengths.resize(to_size(outline.rows()));
  } else if (column.use == JoinedColumn::Use::seldom) {
    found.sizes.resize(outline.groups.size());
  } else {
    const std::size_t leaf = to_size(column.leaves[file]);
    lister.chunks(outline, leaf, column.type.is_single_number() || column.text_classes, add);
    if (needs_lengths) found.lengths = lister.lengths(outline, leaf);
    if (column.type.has_varying_inner_axis()) found.shape = lister.common_shape(outline, leaf);
  }
  return found;
}

ColumnBuilder::ColumnBuilder(const JoinedColumns& joined, std::size_t number,
                             const Advance& advance)
    : column_(joined.columns[number]),
      number_(number),
      advance_(advance),
      gives_labels_(joined.label == number),
      gives_values_(column_.is_ordered_by &&
                    (column_.type.is_single_number() || column_.text_classes)),
      classes_(joined.classes.empty() ? INT32_MAX : static_cast<double>(joined.classes.size())),
      text_classes_(column_.type.name),
      shape_(column_.type.shape) {
  std::ranges::replace(shape_.extents, Column::kVaries, FileLister::kUnseen);
}

void ColumnBuilder::add(std::size_t file, const std::string& path, const TableOutline& outline,
                        const ScannedColumn& found) {
  const std::size_t leaf = to_size(column_.leaves[file]);
  if (column_.text_classes) text_classes_.begin_file(path);
  Bytes rest = found.chunks;
  for (std::size_t group = 0; group < found.sizes.size(); ++group) {
    const Bytes chunk = rest.first(found.sizes[group]);
    rest = rest.subspan(chunk.size());
    if (outline.groups[group] == 0) continue;
    if (column_.text_classes) {
      text_classes_.add(Chunk(chunk));
    } else if (chunk.empty() && !gives_labels_ && !gives_values_) {
      entries_.push_back({.leaf = leaf, .range = outline.range(group, leaf)});
    } else {
      add_chunk(chunk);
    }
    advance_(0);
  }
  lengths_.append(found.lengths);
  if (found.shape) narrow_shape(shape_, *found.shape);
}

void ColumnBuilder::add_chunk(Bytes chunk) {
  if (gives_labels_ || gives_values_) add_numbers(Chunk(chunk));
  entries_.push_back({chunks_.size(), chunk.size()});
  chunks_.append(chunk);
}

void ColumnBuilder::add_numbers(const Chunk& chunk) {
  const DType dtype = column_.text_classes ? DType::int64 : column_.type.dtype;
  for (std::uint64_t row = 0; row < chunk.rows(); ++row) {
    double number = NAN;
    const auto [offset, size, where] = chunk.place_of(row);
    if (where == CellPlace::in_chunk && size == size_of(dtype)) {
      cast_elements(dtype, *chunk.value(offset, size).in_memory(), DType::float64,
                    {reinterpret_cast<std::uint8_t*>(&number), sizeof number});
    }
    if (gives_values_) values_.push_back(number);
    if (!gives_labels_) continue;
    const bool is_class = number >= 0 && number < classes_ && number == std::floor(number);
    labels_.push_back(is_class ? static_cast<std::int32_t>(number) : Index::kNoLabel);
  }
}

std::uint32_t ColumnBuilder::add_text_classes(Catalog& catalog) {
  classes_ = INT32_MAX;
  ClassNames classes = text_classes_.finish(
      *column_.text_classes, gives_labels_ ? "source.classes" : "source.other_classes", advance_,
      [&](Bytes chunk) { add_chunk(chunk); });
  const std::uint32_t hash = hash_of_classes(classes);
  if (gives_labels_) catalog.classes = std::move(classes);
  return hash;
}

void ColumnBuilder::finish(IndexBuilder& index, Catalog& catalog) {
  const std::uint32_t classes = column_.text_classes ? add_text_classes(catalog) : column_.classes;
  index.set_table(table_index::entries_of(number_), std::move(entries_));
  index.set_table(table_index::chunks_of(number_), std::move(chunks_));
  if (gives_labels_) index.set_labels(std::move(labels_));
  index.set_values(number_, std::move(values_));
  index.set_lengths(number_, std::move(lengths_));
  catalog.schema.emplace_back(type()).classes = classes;
}

Column ColumnBuilder::type() const {
  if (column_.text_classes) return {column_.type.name, Column::Kind::tensor, DType::int64};
  Leaf type = column_.type;
  if (type.kind != Leaf::Kind::numbers && type.shape.rank == 0) {
    return {.name = type.name, .is_text = type.kind == Leaf::Kind::text};
  }
  // Lists of lists, such as boxes, are a plain tensor if only their first axis has proved to vary.
  for (std::size_t axis = 1; axis < shape_.rank; ++axis) {
    type.shape.extents[axis] = std::max(shape_.extents[axis], Column::kVaries);
  }
  const auto kind = type.has_varying_inner_axis() ? Column::Kind::any_shape : Column::Kind::tensor;
  return {type.name, kind, type.dtype, type.shape};
}

table_index::ColumnFacts ColumnBuilder::facts() const {
  return {static_cast<std::uint32_t>(column_.paths.value_or(table_index::ColumnFacts::kNone)),
          column_.type.has_varying_inner_axis() ? column_.type.shape.rank : 0};
}

}  // namespace stoker
