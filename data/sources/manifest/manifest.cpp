#include <algorithm>

#include "base/system/faults.hpp"
#include "data/listings/open_index.hpp"
#include "data/sources/class_names.hpp"
#include "data/sources/manifest/cell_classes.hpp"
#include "data/sources/manifest/cell_files.hpp"
#include "data/sources/manifest/cell_reader.hpp"
#include "data/sources/manifest/manifest_index.hpp"
#include "data/sources/source_kind.hpp"
#include "data/storage/inflate.hpp"

namespace stoker {
namespace {

/// Names the listings. Change it with any change to what a manifest's index holds.
constexpr std::string_view kManifestKind = "manifest1";

/// Covers the keys that decide what is in the index. Stored listings are named for it, so a key
/// that is added later must change it only if it is set.
std::uint64_t options_of(const Manifest& spec) {
  Hash hash = hash_of_allowances(spec.leave_out, spec.accept);
  const auto add_all = [&](const std::vector<std::string>& names) {
    hash.add(names.size());
    for (const std::string& name : names) hash.add(name);
  };
  for (const auto* names :
       {&spec.files, &spec.labels, &spec.classes, &spec.text, &spec.floats, &spec.suffixes}) {
    add_all(*names);
  }
  for (const auto* text : {&spec.encoding, &spec.delimiter, &spec.label_separator}) {
    hash.add(*text ? 1U : 0U).add(text->value_or(""));
  }
  hash.add(static_cast<std::uint64_t>(spec.decimal)).add(static_cast<std::uint64_t>(spec.quotes));
  hash.add(spec.header ? 1U : 0U).add(to_size(spec.header.value_or(0)));
  for (const auto& [column, classes] : spec.other_classes) {
    hash.add(column);
    add_all(classes);
  }
  return hash.value();
}

std::uint64_t bytes_in(const std::vector<DataFile>& files) {
  std::uint64_t bytes = 0;
  for (const DataFile& file : files) bytes += file.size;
  return bytes;
}

bool is_of_files(const Column& column) {
  return column.kind == Column::Kind::bytes && !column.is_text;
}

class ManifestSource final : public Source {
 public:
  ManifestSource(Manifest spec, const Limits& limits) : Source(limits), spec_(std::move(spec)) {}

  std::vector<std::uint8_t> list(const std::function<void()>& alive) override {
    Progress progress(first_of(spec_.path), alive);
    const Advance advance = progress.advance();
    Omissions omissions(spec_.leave_out, spec_.accept);
    std::vector<DataFile> files = find_files("path", spec_.path, progress, omissions);
    const std::string named = files.front().path + (files.size() > 1 ? " and others" : "");
    const ListingKey key = ListingKey::of_source(files, kManifestKind, options_of(spec_));

    std::optional<IndexParts> parts;
    blaming("path", named, [&] {
      parts = listings().find(key, advance);
      if (parts) parts->catalog.root = key.folder;
      const bool lost_files = parts && !has_its_files(*parts, advance);
      if (!parts || lost_files || has_references(*parts)) unpack(files, advance);
      if (lost_files) {
        parts = listings().share(read_index(files, key.folder, advance).parts, advance);
      } else if (!parts) {
        parts = make_index(key, files, advance);
      }
      for (std::size_t table = 0; table < FileSet::kTables; ++table) parts->table(table) = {};
      if (has_references(*parts)) place_files(files, *parts);
      if (spec_.classes.empty()) {
        require_labels_of_training(files.front().path, parts->catalog.classes, advance);
      }
    });
    parts->catalog.root = key.folder;
    omissions.report(parts->catalog);
    progress.finish(parts->samples);
    return parts->pack();
  }

 protected:
  bool has(const Index& index, std::int64_t sample, std::size_t column) override {
    return CellReader::has(index, sample, column);
  }

  Value open(const Index& index, std::int64_t sample, std::size_t column) override {
    if (!names_files(index, column)) return cells_.open(index, sample, column);
    const std::string path = path_in(index, sample, column);
    try {
      const auto file = open_file(path);
      return {file, 0, file->size()};
    } catch (const IoFault&) {
      rethrow_naming(path);
    }
  }

  void hint(const Index& index, std::int64_t sample, std::size_t column) override {
    if (!names_files(index, column)) {
      cells_.hint(index, sample, column);
    } else if (has(index, sample, column)) {
      prefetch_file(path_in(index, sample, column));
    }
  }

 private:
  static bool names_files(const Index& index, std::size_t column) {
    return is_of_files(index.catalog().schema[column]);
  }

  [[nodiscard]] std::string path_in(const Index& index, std::int64_t sample,
                                    std::size_t column) const {
    const std::string manifest = index.catalog().root + index.group_name(index.group(sample));
    return file_path(folder_of_names(spec_, manifest),
                     text_of(CellReader::stored(index, sample, column)));
  }

  static bool has_references(IndexParts& parts) {
    return !parts.table(manifest_index::kHasReferences).bytes.empty();
  }

  [[nodiscard]] IndexParts make_index(const ListingKey& key, const std::vector<DataFile>& files,
                                      const Advance& advance) const {
    if (!listings().would_keep(bytes_in(files)))
      return read_index(files, key.folder, advance).parts;
    return listings().keep(key, advance, [&](const Advance& working) {
      Listings::Made made = read_index(files, key.folder, working);
      // The files that cells name may change while the manifest does not.
      if (std::ranges::none_of(made.parts.catalog.schema, is_of_files))
        keep_excerpts(made.parts, files, working);
      return made;
    });
  }

  void unpack(std::vector<DataFile>& files, const Advance& advance) const {
    in_parallel(files.size(), advance, [&](std::size_t i, const Advance& working) {
      blaming("path", files[i].path, [&] {
        if (files[i].copy.empty()) files[i] = inflated_if_compressed(files[i], limits(), working);
      });
    });
  }

  [[nodiscard]] Listings::Made read_index(const std::vector<DataFile>& files, std::string_view root,
                                          const Advance& advance) const {
    Omissions omissions(spec_.leave_out, spec_.accept);
    CellFiles cell_files(files, advance);
    Table table{.kept = spec_.files, .text_bytes = bytes_in(files)};
    table.kept.insert(table.kept.end(), spec_.labels.begin(), spec_.labels.end());
    if (table.text_bytes >= kLeastKeptBytes) table.files = &cell_files;
    for (const DataFile& file : files) {
      blaming("path", file.path,
              [&] { read_rows(file, table, {spec_, omissions, advance, file.path}); });
      if (files.size() > 1 && table.lines.starts.back() == table.lines.size()) {
        omissions.note(omission::kEmpty, file.path + ": it has no rows of data");
      }
    }
    return manifest_index::build(std::move(table), root, {spec_, omissions, advance});
  }

  /// An index is kept only if the files that were looked for all existed. They must still.
  [[nodiscard]] bool has_its_files(const IndexParts& parts, const Advance& advance) const {
    if (std::ranges::none_of(parts.catalog.schema, is_of_files)) return true;
    const std::vector<std::uint8_t> bytes = parts.pack();
    const std::vector<std::size_t> rows = rows_to_check(parts.samples);
    const std::size_t runs = (rows.size() + 63) / 64;
    std::atomic<bool> all_exist = true;
    in_parallel(runs, advance, [&](std::size_t run, const Advance& working) {
      const Index index = open_index(bytes, [&] { working(0); });
      for (std::size_t column = 0; column < index.catalog().schema.size(); ++column) {
        for (std::size_t i = run; i < rows.size() && all_exist && names_files(index, column);
             i += runs) {
          working(0);
          const auto sample = static_cast<std::int64_t>(rows[i]);
          if (!CellReader::has(index, sample, column)) continue;
          if (kind_of(path_in(index, sample, column)) != FolderEntry::Kind::file) all_exist = false;
        }
      }
    });
    return all_exist;
  }

  void require_labels_of_training(const std::filesystem::path& path, const ClassNames& classes,
                                  const Advance& advance) const {
    if (classes.empty()) return;
    const std::string mismatch = compare_with_training(
        path, classes,
        [&](const std::filesystem::path& training) {
          if (training.extension() != path.extension()) return ClassNames();
          return classes_in(training, [&](std::uint64_t /*bytes*/) { advance(0); });
        },
        [&] { advance(0); });
    if (!mismatch.empty()) throw BadData(mismatch);
  }

  /// The classes of another manifest that is read like this one. None if it cannot be.
  [[nodiscard]] ClassNames classes_in(const std::string& path, const Advance& advance) const {
    try {
      const DataFile file = examine(path);
      if (file.size < kLeastKeptBytes) return read_classes(file, advance);
      const auto make = [&](const Advance& working) {
        Packer out;
        out.texts(read_classes(file, working));
        return out.finish();
      };
      const std::string kind = fmt::format("classes-{:016x}", options_of(spec_));
      const std::vector<std::uint8_t> packed = cached_bytes(file, kind, advance, make);
      return Unpacker(packed).texts();
    } catch (const BadData&) {
      return {};
    } catch (const LastingFault&) {
      return {};
    }
  }

  [[nodiscard]] ClassNames read_classes(const DataFile& file, const Advance& advance) const {
    const std::vector<DataFile> files = {inflated_if_compressed(file, limits(), advance)};
    const std::string name = spec_.labels.empty() ? "label" : spec_.labels.front();
    Omissions omissions(spec_.leave_out);
    CellFiles cell_files(files, advance);
    Table table{.files = &cell_files, .kept = {name}, .text_bytes = bytes_in(files)};
    read_rows(files.front(), table, {spec_, omissions, advance, file.path});
    const auto cells = std::ranges::find(table.columns, name, &Cells::name);
    if (cells == table.columns.end()) return {};
    return CellClasses::read(*cells, table.lines, {.separator = spec_.label_separator}, advance)
        .names;
  }

  Manifest spec_;
  FileSet files_{[this] { return list_again(); }};
  CellReader cells_{files_};
};

}  // namespace

const SourceKind<Manifest> kinds::kManifest{
    .summary = "CSV, TSV or JSON Lines tables of samples.",
    .open = open_as<ManifestSource>,
};

}  // namespace stoker
