#include "data/sources/tables/table_index.hpp"

#include <algorithm>
#include <cmath>

#include "base/system/faults.hpp"
#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "data/sources/tables/arrow_module.hpp"
#include "data/sources/tables/chunk.hpp"
#include "data/sources/tables/file_lister.hpp"
#include "data/sources/tables/table_columns.hpp"
#include "pipeline/pixels/elements.hpp"

namespace stoker::table_index {
namespace {

/// What listing found about one column in one file.
struct Scanned {
  /// The groups' chunks, end to end, and the size of each.
  std::vector<std::uint8_t> chunks;
  std::vector<std::uint64_t> sizes;

  std::vector<std::int32_t> lengths;
  std::optional<Shape> shape;

  void add(Bytes chunk) {
    chunks.insert(chunks.end(), chunk.begin(), chunk.end());
    sizes.push_back(chunk.size());
  }
};

bool needs_lengths(const JoinedColumn& column) {
  const Shape& shape = column.type.shape;
  return column.is_ordered_by && shape.rank > 0 && shape.extents[0] == Column::kVaries;
}

Scanned scan(FileLister& lister, const TableOutline& outline, const JoinedColumn& column,
             std::size_t file) {
  Scanned found;
  if (column.leaves[file] == JoinedColumn::kAbsent) {
    Cell cell;
    if (!column.constants.empty() && column.constants[file]) {
      cell = {Cell::State::value, bytes_of(*column.constants[file])};
    }
    for (const std::int64_t rows : outline.groups) found.add(constant_chunk(cell, rows));
    if (needs_lengths(column)) found.lengths.resize(to_size(outline.rows()));
    return found;
  }
  if (column.use != JoinedColumn::Use::always) {
    found.sizes.resize(outline.groups.size());
    return found;
  }
  const std::size_t leaf = to_size(column.leaves[file]);
  lister.chunks(outline, leaf, [&](Bytes chunk) { found.add(chunk); });
  if (needs_lengths(column)) found.lengths = lister.lengths(outline, leaf);
  if (column.type.has_varying_inner_axis()) found.shape = lister.common_shape(outline, leaf);
  return found;
}

/// Lists of lists, such as boxes, are a plain tensor if only their first axis proves to vary.
Column column_for(const Leaf& type, std::span<const Scanned> files) {
  if (type.kind != Leaf::Kind::numbers && type.shape.rank == 0) {
    return {.name = type.name, .is_text = type.kind == Leaf::Kind::text};
  }
  Leaf found = type;
  if (type.has_varying_inner_axis()) {
    std::ranges::replace(found.shape.extents, Column::kVaries, FileLister::kUnseen);
    for (const Scanned& file : files) {
      if (file.shape) narrow_shape(found.shape, *file.shape);
    }
    std::ranges::replace(found.shape.extents, FileLister::kUnseen, Column::kVaries);
    found.shape.extents[0] = type.shape.extents[0];
  }
  return {type.name,
          found.has_varying_inner_axis() ? Column::Kind::any_shape : Column::Kind::tensor,
          type.dtype, found.shape};
}

/// Gives `take` each number of a column of single numbers, and NaN for a null.
void for_each_number(DType dtype, const Scanned& file, const std::function<void(double)>& take) {
  Bytes rest = file.chunks;
  for (const std::uint64_t size : file.sizes) {
    const Chunk chunk(rest.first(size));
    rest = rest.subspan(size);
    for (std::uint64_t row = 0; row < chunk.rows(); ++row) {
      double number = NAN;
      const CellPlace place = chunk.place_of(row);
      if (place.where == CellPlace::in_chunk && place.size == size_of(dtype)) {
        cast_elements(dtype, *chunk.value(place.offset, place.size).in_memory(), DType::float64,
                      {reinterpret_cast<std::uint8_t*>(&number), sizeof number});
      }
      take(number);
    }
  }
}

class TableLister {
 public:
  TableLister(const Spec& spec, const Limits& limits, const Listings& listings,
              const std::function<void()>& alive)
      : spec_(spec),
        limits_(limits),
        listings_(listings),
        alive_(alive),
        progress_(first_of(spec.path), alive),
        omissions_(spec.leave_out, spec.accept) {}

  std::vector<std::uint8_t> list(const std::optional<ColumnUse>& use) {
    read_outlines();
    add_samples();
    joined_ = join_columns(parts_, use);
    if (joined_.columns.empty()) refuse("source.path", "the files have no column that can be read");
    std::vector<std::vector<Scanned>> scanned = scan_columns();
    std::vector<ColumnFacts> facts;
    for (std::size_t number = 0; number < scanned.size(); ++number) {
      const JoinedColumn& column = joined_.columns[number];
      catalog_.schema.push_back(column_for(column.type, scanned[number]));
      facts.push_back({static_cast<std::uint32_t>(column.paths.value_or(ColumnFacts::kNone)),
                       column.type.has_varying_inner_axis() ? column.type.shape.rank : 0});
      if (scanned[number].empty()) continue;
      blaming("path", first_of(spec_.path), [&] { add_order(number, scanned[number]); });
      add_chunks(number, std::move(scanned[number]));
    }
    index_.set_table(kColumnFacts, std::move(facts));
    catalog_.classes = joined_.classes;
    catalog_.notes = joined_.notes;
    omissions_.report(catalog_);
    FileSet::store(files_, index_);
    progress_.finish(index_.size());
    return listings_.share(index_.parts(catalog_), progress_.advance()).pack();
  }

 private:
  void read_outlines() {
    TablePaths paths = find_table_paths(spec_.format, spec_.path, spec_.split, alive_, omissions_);
    files_ = find_files("path", paths.files, progress_, omissions_);
    parts_.resize(files_.size());
    std::vector<std::uint64_t> digests(files_.size());
    in_parallel(files_.size(), progress_.advance(), [&](std::size_t i, const Advance& advance) {
      if (files_[i].size == 0) return;
      const Advance only_alive = [&](std::uint64_t /*bytes*/) { advance(0); };
      blaming("path", files_[i].path, [&] {
        ListedTable listed =
            FileLister(spec_.format, files_[i], limits_, listings_, only_alive).table();
        parts_[i].outline = std::move(listed.outline);
        digests[i] = listed.digest;
      });
    });
    for (std::size_t i = 0; i < files_.size(); ++i) {
      parts_[i].name = files_[i].path;
      parts_[i].partitions = paths.partitions[files_[i].path];
      index_.content().add(digests[i]);
    }
  }

  // A file that is whole and has no rows loses nothing, and Spark writes many of them.
  void add_samples() {
    catalog_.root = common_folder(files_);
    std::vector<Group> groups;
    for (std::uint32_t file = 0; file < files_.size(); ++file) {
      const std::string& path = files_[file].path;
      if (files_[file].size == 0) omissions_.note(omission::kEmpty, path + ": it is empty");
      auto first = static_cast<std::int64_t>(index_.size());
      for (std::uint32_t number = 0; const std::int64_t rows : parts_[file].outline.groups) {
        if (rows > 0) groups.push_back({first, rows, file, number});
        first += rows;
        ++number;
      }
      const std::string name = path.substr(catalog_.root.size());
      index_.begin_group(name + ", row ");
      index_.add_numbered(to_size(parts_[file].outline.rows()));
      index_.fingerprint().add(name);
    }
    if (groups.empty()) {
      refuse("source.path",
             fmt::format("there is nothing to read: {} has no rows", first_of(spec_.path)));
    }
    omissions_.stop_if_refused();
    index_.set_table(kGroups, std::move(groups));
  }

  /// By column, and then by file. A column that is not used has none.
  std::vector<std::vector<Scanned>> scan_columns() {
    std::vector<std::vector<Scanned>> scanned;
    for (const JoinedColumn& column : joined_.columns) {
      scanned.emplace_back(column.use == JoinedColumn::Use::none ? 0 : files_.size());
    }
    for_each_file("path", files_, progress_, [&](std::size_t file, const Advance& advance) {
      FileLister lister(spec_.format, files_[file], limits_, listings_, advance);
      for (std::size_t column = 0; column < scanned.size(); ++column) {
        if (scanned[column].empty()) continue;
        scanned[column][file] = scan(lister, parts_[file].outline, joined_.columns[column], file);
      }
    });
    return scanned;
  }

  /// Adds whatever the order needs from a column: its labels, its numbers or its lengths.
  void add_order(std::size_t number, std::span<const Scanned> files) {
    const JoinedColumn& column = joined_.columns[number];
    const bool gives_labels = joined_.label == number;
    const bool gives_values = column.is_ordered_by && column.type.is_single_number();
    const double classes =
        joined_.classes.empty() ? INT32_MAX : static_cast<double>(joined_.classes.size());
    std::vector<std::int32_t> labels;
    std::vector<double> values;
    std::vector<std::int32_t> lengths;
    for (const Scanned& file : files) {
      alive_();
      lengths.insert(lengths.end(), file.lengths.begin(), file.lengths.end());
      if (!gives_labels && !gives_values) continue;
      for_each_number(column.type.dtype, file, [&](double value) {
        const bool is_class = value >= 0 && value < classes && value == std::floor(value);
        if (gives_labels)
          labels.push_back(is_class ? static_cast<std::int32_t>(value) : Index::kNoLabel);
        if (gives_values) values.push_back(value);
      });
    }
    if (gives_labels) index_.set_labels(std::move(labels));
    if (gives_values) index_.set_values(number, std::move(values));
    if (!lengths.empty()) index_.set_lengths(number, std::move(lengths));
  }

  void add_chunks(std::size_t number, std::vector<Scanned> files) {
    std::vector<ChunkEntry> entries;
    std::vector<std::uint8_t> chunks;
    for (std::size_t file = 0; file < files.size(); ++file) {
      alive_();
      const Scanned found = std::move(files[file]);
      const TableOutline& outline = parts_[file].outline;
      const std::size_t leaf = to_size(joined_.columns[number].leaves[file]);
      std::uint64_t begin = chunks.size();
      for (std::size_t group = 0; group < outline.groups.size(); ++group) {
        const std::uint64_t size = found.sizes[group];
        if (outline.groups[group] > 0) {
          entries.push_back(size > 0
                                ? ChunkEntry{begin, size}
                                : ChunkEntry{.leaf = leaf, .range = outline.range(group, leaf)});
        }
        begin += size;
      }
      chunks.insert(chunks.end(), found.chunks.begin(), found.chunks.end());
    }
    index_.set_table(entries_of(number), std::move(entries));
    index_.set_table(chunks_of(number), std::move(chunks));
  }

  const Spec& spec_;
  const Limits& limits_;
  const Listings& listings_;
  const std::function<void()>& alive_;
  Progress progress_;
  Omissions omissions_;
  std::vector<DataFile> files_;
  std::vector<TablePart> parts_;
  JoinedColumns joined_;
  IndexBuilder index_;
  Catalog catalog_;
};

}  // namespace

std::vector<std::uint8_t> list(const Spec& spec, const std::optional<ColumnUse>& use,
                               const Limits& limits, const Listings& listings,
                               const std::function<void()>& alive) {
  load_arrow_module();
  return TableLister(spec, limits, listings, alive).list(use);
}

}  // namespace stoker::table_index
