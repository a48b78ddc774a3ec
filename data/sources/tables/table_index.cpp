#include "data/sources/tables/table_index.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "base/system/faults.hpp"
#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "data/sources/tables/arrow_module.hpp"
#include "data/sources/tables/column_builder.hpp"
#include "data/sources/tables/table_classes.hpp"
#include "data/storage/cache/cache_folder.hpp"

namespace stoker::table_index {
namespace {

/// Past this, the files' listings are read from the cache again when they are joined.
constexpr std::uint64_t kMostScansHeld = 64 << 20;

std::uint64_t hash_of_schema(const TableOutline& outline) {
  Hash hash = Hash().add(outline.features);
  for (const Leaf& leaf : outline.leaves) {
    hash.add(leaf.name).add(leaf.type).add(text_of(bytes_of(leaf.shape.extents)));
  }
  return hash.value();
}

class TableLister {
 public:
  TableLister(const TableSpec& spec, const ColumnUse& use, const Limits& limits,
              const Listings& listings, const std::function<void()>& alive)
      : spec_(spec),
        use_(use),
        limits_(limits),
        listings_(listings),
        alive_(alive),
        progress_(first_of(spec.path), alive),
        omissions_(spec.leave_out, spec.accept) {}

  std::vector<std::uint8_t> list() {
    find_parts();
    const ListingKey key = ListingKey::of_source(
        files_, spec_.format == TableFormat::parquet ? "parquet1" : "arrow1", options());
    std::optional<IndexParts> index;
    blaming("path", first_of(spec_.path), [&] {
      index = listings_.find(key, progress_.advance());
      if (!index) index = make_index(key);
      place_files(files_, *index);
    });
    index->catalog.root = key.folder;
    omissions_.report(index->catalog);
    progress_.finish(index->samples);
    return index->pack();
  }

 private:
  /// All that the index takes from one file.
  struct Scan {
    ListedTable table;
    std::vector<ScannedColumn> columns{};

    [[nodiscard]] std::uint64_t bytes() const {
      const TableOutline& outline = table.outline;
      std::uint64_t size = (outline.leaves.size() * sizeof(Leaf)) + outline.features.size() +
                           (outline.groups.size() * sizeof(Group)) +
                           bytes_of(outline.ranges).size();
      for (const ScannedColumn& column : columns) size += column.bytes();
      return size;
    }
  };

  void find_parts() {
    TablePaths paths = find_table_paths(spec_, alive_, omissions_);
    described_ = std::move(paths.described);
    files_ = find_files("path", paths.files, progress_, omissions_);
    for (const DataFile& file : files_) {
      parts_.push_back({file.path, {}, paths.partitions[file.path]});
      // A file that is whole and has no rows loses nothing, and Spark writes many of those.
      if (file.size == 0) omissions_.note(omission::kEmpty, file.path + ": it is empty");
    }
    omissions_.stop_if_refused();
  }

  /// A hash of all that decides what is in the index, besides the files.
  [[nodiscard]] std::uint64_t options() const {
    Hash hash = Hash().add(use_.reads_all ? 1U : 0U).add(use_.needs_labels ? 1U : 0U);
    const auto add_all = [&](const std::vector<std::string>& names) {
      hash.add(names.size());
      for (const std::string& name : names) hash.add(name);
    };
    const auto add_classes = [&](const ClassLabels& labels) {
      hash.add(labels.size());
      for (const auto& [column, classes] : labels) {
        hash.add(column);
        add_all(classes);
      }
    };
    for (std::vector<std::string> names : {use_.named, use_.ordered_by}) {
      std::ranges::sort(names);
      names.erase(std::ranges::unique(names).begin(), names.end());
      add_all(names);
    }
    add_all(spec_.labels);
    add_all(spec_.classes);
    add_classes(spec_.other_classes);
    for (const DescribedClasses& described : described_) add_classes(described.labels);
    for (const TablePart& part : parts_) {
      hash.add(part.partitions.size());
      for (const auto& [name, value] : part.partitions) hash.add(name).add(value);
    }
    return hash.value();
  }

  IndexParts make_index(const ListingKey& key) {
    read_outlines();
    joined_ = join_columns(parts_, use_);
    find_table_classes(spec_, parts_, described_, use_.needs_labels, joined_);
    const bool has_cache = !writable_cache_root().empty();
    std::atomic<std::uint64_t> bytes = 0;
    scans_.resize(files_.size());
    for_each_file("path", files_, progress_, [&](std::size_t file, const Advance& advance) {
      Scan found = scan(file, advance);
      if (bytes.fetch_add(found.bytes()) < kMostScansHeld || !has_cache) {
        scans_[file] = std::move(found);
      }
    });
    if (!listings_.would_keep(bytes)) return join(key.folder, progress_.advance());
    return listings_.keep(key, progress_.advance(), [&](const Advance& advance) {
      return Listings::Made{join(key.folder, advance)};
    });
  }

  /// A million files may have many groups each, so this keeps none of those.
  void read_outlines() {
    std::mutex mutex;
    std::map<std::uint64_t, std::shared_ptr<const TableOutline>> schemas;
    bool has_rows = false;
    in_parallel(files_.size(), progress_.advance(), [&](std::size_t file, const Advance& advance) {
      TableOutline outline;
      blaming("path", files_[file].path, [&] { outline = listed_table(file, advance).outline; });
      const std::uint64_t hash = hash_of_schema(outline);
      const std::scoped_lock lock(mutex);
      has_rows = has_rows || outline.rows() > 0;
      std::shared_ptr<const TableOutline>& schema = schemas[hash];
      if (!schema) {
        schema = std::make_shared<const TableOutline>(
            TableOutline{std::move(outline.leaves), {}, {}, std::move(outline.features)});
      }
      parts_[file].outline = schema;
    });
    if (!has_rows) throw BadData("there is nothing to read: it has no rows");
  }

  [[nodiscard]] ListedTable listed_table(std::size_t file, const Advance& advance) const {
    if (files_[file].size == 0) return {};
    const Advance only_alive = [&](std::uint64_t /*bytes*/) { advance(0); };
    return FileLister(spec_.format, files_[file], limits_, listings_, only_alive).table();
  }

  [[nodiscard]] Scan scan(std::size_t file, const Advance& advance) const {
    Scan found{listed_table(file, advance)};
    const TableOutline& outline = found.table.outline;
    if (hash_of_schema(outline) != hash_of_schema(*parts_[file].outline)) refuse_changed();
    FileLister lister(spec_.format, files_[file], limits_, listings_, advance);
    for (const JoinedColumn& column : joined_.columns) {
      found.columns.push_back(ScannedColumn::of(column, file, outline, lister));
    }
    return found;
  }

  IndexParts join(const std::string& folder, const Advance& advance) {
    const Advance only_alive = [&](std::uint64_t /*bytes*/) { advance(0); };
    IndexBuilder index;
    Spill<Group> groups;
    std::vector<ColumnBuilder> columns;
    columns.reserve(joined_.columns.size());
    while (columns.size() < joined_.columns.size()) {
      columns.emplace_back(joined_, columns.size(), only_alive);
    }
    for (std::uint32_t file = 0; file < files_.size(); ++file) {
      const std::string& path = files_[file].path;
      blaming("path", path, [&] {
        std::optional<Scan> found = std::exchange(scans_[file], std::nullopt);
        if (!found) found = scan(file, only_alive);
        const TableOutline& outline = found->table.outline;
        auto first = static_cast<std::int64_t>(index.size());
        for (std::uint32_t number = 0; number < outline.groups.size(); ++number) {
          const std::int64_t rows = outline.groups[number];
          if (rows > 0) groups.push_back({std::exchange(first, first + rows), rows, file, number});
        }
        const std::string name = path.substr(folder.size());
        index.begin_group(name + ", row ");
        index.add_numbered(to_size(outline.rows()));
        index.fingerprint().add(name);
        index.content().add(found->table.digest);
        for (std::size_t i = 0; i < columns.size(); ++i) {
          columns[i].add(file, path, outline, found->columns[i]);
        }
      });
      advance(0);
    }

    Catalog catalog{{}, joined_.classes, folder, joined_.notes};
    std::vector<ColumnFacts> facts;
    for (ColumnBuilder& column : columns) {
      column.finish(index, catalog);
      facts.push_back(column.facts());
    }
    index.set_table(kGroups, std::move(groups));
    index.set_table(kColumnFacts, std::move(facts));
    return index.parts(catalog);
  }

  const TableSpec& spec_;
  const ColumnUse& use_;
  const Limits& limits_;
  const Listings& listings_;
  const std::function<void()>& alive_;
  Progress progress_;
  Omissions omissions_;
  std::vector<DescribedClasses> described_;
  JoinedColumns joined_;

  // One for each file.
  std::vector<DataFile> files_;
  std::vector<TablePart> parts_;
  std::vector<std::optional<Scan>> scans_;
};

}  // namespace

std::vector<std::uint8_t> list(const TableSpec& spec, const ColumnUse& use, const Limits& limits,
                               const Listings& listings, const std::function<void()>& alive) {
  load_arrow_module();
  return TableLister(spec, use, limits, listings, alive).list();
}

}  // namespace stoker::table_index
