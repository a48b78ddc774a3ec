#include <algorithm>
#include <map>

#include "base/system/faults.hpp"
#include "data/sources/class_names.hpp"
#include "data/sources/manifest/cell_classes.hpp"
#include "data/sources/manifest/cell_files.hpp"
#include "data/sources/manifest/manifest_index.hpp"
#include "data/sources/manifest/rows/table.hpp"
#include "data/sources/source_kind.hpp"
#include "data/storage/inflate.hpp"

namespace stoker {
namespace {

using manifest_index::Flaw;
using manifest_index::Part;
using manifest_index::table_of;

Bytes part_of(const Index& index, std::size_t column, Part part) {
  return index.table<std::uint8_t>(table_of(column, part));
}

const Flaw* flaw_of(const Index& index, std::size_t row, std::size_t column) {
  const auto flaws = items_of<Flaw>(part_of(index, column, Part::flaws));
  const auto found = std::ranges::lower_bound(flaws, row, {}, &Flaw::row);
  return found != flaws.end() && found->row == row ? &*found : nullptr;
}

Bytes cell_of(const Index& index, std::size_t row, std::size_t column) {
  const Bytes data = part_of(index, column, Part::data);
  const auto ends = items_of<std::uint64_t>(part_of(index, column, Part::ends));
  if (ends.empty()) {
    const std::size_t size = size_of(index.catalog().schema[column].dtype);
    return data.subspan(row * size, size);
  }
  const std::uint64_t begin = row == 0 ? 0 : ends[row - 1];
  return data.subspan(begin, ends[row] - begin);
}

class ManifestSource final : public Source {
 public:
  ManifestSource(Manifest spec, const Limits& limits) : Source(limits), spec_(std::move(spec)) {}

  std::vector<std::uint8_t> list(const std::function<void()>& alive) override {
    Progress progress(spec_.path, alive);
    const Advance advance = progress.advance();
    Omissions omissions(spec_.leave_out);
    const ManifestReading reading{spec_, omissions, advance};
    std::vector<std::uint8_t> index;
    blaming("path", spec_.path, [&] {
      Table table = read_table(reading);
      const std::size_t rows = table.lines.size();
      index = manifest_index::build(std::move(table), reading);
      if (spec_.classes.empty())
        require_labels_of_training(Index(index).catalog().classes, advance);
      progress.finish(rows);
    });
    return index;
  }

 protected:
  bool has(const Index& index, std::int64_t sample, std::size_t column) override {
    const Flaw* const flaw = flaw_of(index, to_size(sample), column);
    return flaw == nullptr || flaw->problem_size > 0;
  }

  Value open(const Index& index, std::int64_t sample, std::size_t column) override {
    if (const Flaw* const flaw = flaw_of(index, to_size(sample), column)) {
      const std::string_view problems = text_of(part_of(index, column, Part::problems));
      throw BadData(std::string(problems.substr(flaw->problem_begin, flaw->problem_size)));
    }
    const Bytes cell = cell_of(index, to_size(sample), column);
    if (!part_of(index, column, Part::hot).empty()) return flags_for(cell, index, column);
    const std::string_view folder = text_of(part_of(index, column, Part::folder));
    if (folder.empty()) return Value(cell);
    const std::string path = file_path(folder, text_of(cell));
    try {
      const auto file = open_file(path);
      return {file, 0, file->size()};
    } catch (const IoFault&) {
      rethrow_naming(path);
    }
  }

  /// Only columns of files are prefetched. Opening another could overwrite `flags_` while the
  /// current sample is still being read.
  void hint(const Index& index, std::int64_t sample, std::size_t column) override {
    if (!part_of(index, column, Part::folder).empty()) Source::hint(index, sample, column);
  }

 private:
  /// Expands a sample's labels to a 0 or 1 for each class. The index stores only the labels, since
  /// thousands of flags for each sample would fill the memory.
  Value flags_for(Bytes labels, const Index& index, std::size_t column) {
    std::vector<float>& flags = flags_[column];
    flags.assign(index.catalog().schema[column].shape.elements(), 0);
    for (const std::int32_t label : items_of<std::int32_t>(labels)) flags[to_size(label)] = 1;
    return Value(bytes_of(flags));
  }

  [[nodiscard]] Table read_table(const ManifestReading& reading) const {
    const Advance& advance = reading.advance;
    ByteReader reader(inflated_if_gzip(examine(reading.spec.path), limits(), advance), advance);
    const std::string text = read_manifest_text(reader, reading);
    const bool is_json = !reading.spec.delimiter && looks_like_json(text);
    return is_json ? read_json_lines(text, advance) : read_delimited(text, reading);
  }

  void require_labels_of_training(const ClassNames& classes, const Advance& advance) const {
    if (classes.empty()) return;
    const std::string mismatch = compare_with_training(
        spec_.path, classes,
        [&](const std::filesystem::path& training) { return classes_in(training, advance); },
        [&] { advance(0); });
    if (!mismatch.empty()) throw BadData(mismatch);
  }

  /// The classes of another manifest that is read like this one. None if it cannot be.
  [[nodiscard]] ClassNames classes_in(const std::filesystem::path& path,
                                      const Advance& advance) const {
    if (path.extension() != spec_.path.extension()) return {};
    Manifest other = spec_;
    other.path = path;
    Omissions omissions(other.leave_out);
    const Advance alive = [&](std::uint64_t /*bytes*/) { advance(0); };
    try {
      const Table table = read_table({other, omissions, alive});
      const std::string name = other.labels.empty() ? "label" : other.labels.front();
      const auto cells = std::ranges::find(table.columns, name, &Cells::name);
      if (cells == table.columns.end()) return {};
      return CellClasses::read(*cells, table.lines, {.separator = other.label_separator}, alive)
          .names;
    } catch (const BadData&) {
      return {};
    } catch (const LastingFault&) {
      return {};
    }
  }

  Manifest spec_;

  /// Each column's result of `flags_for`, for the sample that was opened last.
  std::map<std::size_t, std::vector<float>> flags_;
};

}  // namespace

const SourceKind<Manifest> kinds::kManifest{
    .summary = "A CSV, TSV or JSON Lines table of samples.",
    .open = open_as<ManifestSource>,
};

}  // namespace stoker
