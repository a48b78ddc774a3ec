// The sources `parquet` and `arrow`.

#include <fmt/core.h>

#include <algorithm>

#include "base/system/faults.hpp"
#include "data/sources/source_kind.hpp"
#include "data/sources/tables/decoded_chunks.hpp"
#include "data/sources/tables/table_index.hpp"
#include "data/sources/tables/training_classes.hpp"
#include "pipeline/plan/value_type.hpp"

namespace stoker {
namespace {

using table_index::ChunkEntry;
using table_index::ColumnFacts;
using table_index::Group;

class TableSource final : public Source {
 public:
  TableSource(TableSpec spec, const Limits& limits)
      : Source(limits),
        spec_(std::move(spec)),
        decoded_(spec_.format, limits, [this] { show_life(); }) {}

  std::vector<std::uint8_t> list(const std::function<void()>& alive) override {
    std::vector<std::uint8_t> index =
        table_index::list(spec_, column_use(), limits(), listings(), alive);
    if (!spec_.labels.empty() && spec_.classes.empty()) {
      require_labels_of_training(spec_, Index(index).catalog().classes, limits(), listings(),
                                 alive);
    }
    return index;
  }

  // Excerpts of samples would decode a row group each. The listing's digests cover the files.
  std::vector<Value> stored_values(const Index& /*index*/, std::int64_t /*sample*/) override {
    return {};
  }

  std::string file_of(const Index& /*index*/, std::int64_t /*sample*/) override {
    throw UserFault(kNoFileOfItsOwn);
  }

  [[nodiscard]] const SampleType* sample_type(std::size_t column) const override {
    const auto found = types_.find(column);
    return found == types_.end() ? nullptr : &found->second;
  }

  bool has(const Index& index, std::int64_t sample, std::size_t column) override {
    if (index.items<ChunkEntry>(table_index::entries_of(column)).empty()) return false;
    if (cell_of(index, sample, column).place.where != CellPlace::null) return true;
    const std::uint32_t paths = facts_of(index, column).paths;
    return paths != ColumnFacts::kNone && has(index, sample, paths);
  }

 protected:
  Value open(const Index& index, std::int64_t sample, std::size_t column) override {
    const FoundCell& cell = cell_of(index, sample, column);
    const auto [offset, size, where] = cell.place;
    const Column& type = index.catalog().schema[column];
    if (where == CellPlace::in_file) return {files_.open(index, cell.file), offset, size};
    if (where == CellPlace::null) return named_file(index, sample, facts_of(index, column).paths);
    if (where != CellPlace::in_chunk) {
      const Bytes problem = cell.chunk.value(offset, size).read(text_);
      throw BadData(fmt::format("\"{}\" holds {}", type.name, text_of(problem)));
    }
    const std::uint32_t rank = facts_of(index, column).shape_rank;
    const std::size_t extents = rank * sizeof(std::int32_t);
    if (type.kind == Column::Kind::any_shape) {
      SampleType& found = types_[column] = {type.dtype, {rank}};
      cell.chunk.value(offset, extents)
          .read({reinterpret_cast<std::uint8_t*>(found.shape.extents.data()), extents});
      const bool is_sound = is_within(found.shape, std::size_t{1} << 48) &&
                            extents + (found.shape.elements() * size_of(type.dtype)) == size;
      if (!is_sound) refuse_index();
    }
    return cell.chunk.value(offset + extents, size - extents);
  }

  void hint(const Index& index, std::int64_t sample, std::size_t column) override {
    const auto entries = index.items<ChunkEntry>(table_index::entries_of(column));
    if (entries.empty()) return;
    const auto [number, group] = group_of(index, sample);
    const ChunkEntry entry = entries[number];
    if (entry.size == 0) {
      decoded_.prefetch(wanted(index, group, column, entry), opener(index, group));
      return;
    }
    const CellPlace place =
        held_chunk(index, column, entry).place_of(to_size(sample - group.first));
    if (place.where != CellPlace::in_file) return;
    files_.open(index, group.file)->prefetch(place.offset, place.size);
  }

 private:
  struct FoundCell {
    std::int64_t sample;
    std::size_t file;
    Chunk chunk;  ///< Keeps alive what a located value points to.
    CellPlace place;
  };

  static ColumnFacts facts_of(const Index& index, std::size_t column) {
    const auto all = index.items<ColumnFacts>(table_index::kColumnFacts);
    const ColumnFacts facts = all[column];
    const Schema& schema = index.catalog().schema;
    if (facts.shape_rank != 0 && facts.shape_rank != schema[column].shape.rank) refuse_index();
    if (facts.paths == ColumnFacts::kNone) return facts;
    if (facts.paths >= schema.size() || all[facts.paths].paths != ColumnFacts::kNone)
      refuse_index();
    return facts;
  }

  static std::pair<std::size_t, Group> group_of(const Index& index, std::int64_t sample) {
    const auto groups = index.table<Group>(table_index::kGroups);
    const auto after = std::ranges::upper_bound(groups, sample, {}, &Group::first);
    if (after == groups.begin()) refuse_index();
    return {to_size(after - groups.begin() - 1), after[-1]};
  }

  static Chunk held_chunk(const Index& index, std::size_t column, const ChunkEntry& entry) {
    const auto chunks = index.items<std::uint8_t>(table_index::chunks_of(column));
    return {entry.size, [chunks, begin = entry.begin](std::uint64_t offset, std::uint64_t size) {
              return Value(chunks.slice(begin + offset, size));
            }};
  }

  static DecodedChunks::Wanted wanted(const Index& index, const Group& group, std::size_t column,
                                      const ChunkEntry& entry) {
    return {group.file,
            {group.number, entry.leaf, group.rows, entry.range},
            facts_of(index, column).shape_rank};
  }

  DecodedChunks::OpenFile opener(const Index& index, const Group& group) {
    return [this, &index, file = group.file] { return files_.open(index, file); };
  }

  const FoundCell& cell_of(const Index& index, std::int64_t sample, std::size_t column) {
    cells_.resize(index.catalog().schema.size());
    std::optional<FoundCell>& cell = cells_[column];
    if (cell && cell->sample == sample && !cell->chunk.failed()) return *cell;
    const auto [number, group] = group_of(index, sample);
    const ChunkEntry entry = index.items<ChunkEntry>(table_index::entries_of(column))[number];
    Chunk chunk = entry.size > 0
                      ? held_chunk(index, column, entry)
                      : decoded_.get(wanted(index, group, column, entry), opener(index, group));
    const CellPlace place = chunk.place_of(to_size(sample - group.first));
    return cell.emplace(FoundCell{sample, group.file, std::move(chunk), place});
  }

  /// An image or audio struct without bytes names a file. A relative name starts at the folder of
  /// the table's file.
  Value named_file(const Index& index, std::int64_t sample, std::size_t paths) {
    std::string path(text_of(open(index, sample, paths).read(text_)));
    if (!path.starts_with('/') && !is_url(path)) {
      const std::string& table = files_.open(index, cells_[paths]->file)->path();
      path.insert(0, table, 0, table.rfind('/') + 1);
    }
    try {
      const auto file = open_file(path);
      return {file, 0, file->size()};
    } catch (const IoFault&) {
      rethrow_naming(without_secrets(path));
    }
  }

  TableSpec spec_;
  FileSet files_{[this] { return list_again(); }};
  DecodedChunks decoded_;

  // By column, of the sample that was located last.
  std::vector<std::optional<FoundCell>> cells_;
  std::map<std::size_t, SampleType> types_;

  Buffer text_;
};

template <TableFormat Format, class Spec>
std::unique_ptr<Source> open_table_source(const Spec& spec, const Limits& limits) {
  const Parquet keys{spec.path,    spec.split,         spec.config,    spec.labels,
                     spec.classes, spec.other_classes, spec.leave_out, spec.accept};
  return std::make_unique<TableSource>(TableSpec{keys, Format}, limits);
}

}  // namespace

const SourceKind<Parquet> kinds::kParquet{
    .summary = "Parquet files, or a folder of them such as a Hugging Face dataset.",
    .open = open_table_source<TableFormat::parquet>,
};

const SourceKind<Arrow> kinds::kArrow{
    .summary = "Arrow or Feather files, or a folder that Hugging Face's `save_to_disk` wrote.",
    .open = open_table_source<TableFormat::arrow>,
};

}  // namespace stoker
