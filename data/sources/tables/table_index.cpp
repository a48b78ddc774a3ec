#include "data/sources/tables/table_index.hpp"

#include <algorithm>
#include <atomic>

#include "base/system/faults.hpp"
#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "data/sources/tables/arrow_module.hpp"
#include "data/sources/tables/column_builder.hpp"
#include "data/storage/cache_folder.hpp"

namespace stoker::table_index {
namespace {

/// Past this, the files' listings are read from the cache again when they are joined.
constexpr std::uint64_t kMostScansHeld = 64 << 20;

class TableLister {
 public:
  TableLister(const Spec& spec, const ColumnUse& use, const Limits& limits,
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
  using Scans = std::vector<ScannedColumn>;

  void find_parts() {
    TablePaths paths = find_table_paths(spec_.format, spec_.path, spec_.split, alive_, omissions_);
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
    for (std::vector<std::string> names : {use_.named, use_.ordered_by}) {
      std::ranges::sort(names);
      names.erase(std::ranges::unique(names).begin(), names.end());
      hash.add(names.size());
      for (const std::string& name : names) hash.add(name);
    }
    for (const TablePart& part : parts_) {
      hash.add(part.partitions.size());
      for (const auto& [name, value] : part.partitions) hash.add(name).add(value);
    }
    return hash.value();
  }

  IndexParts make_index(const ListingKey& key) {
    read_outlines();
    joined_ = join_columns(parts_, use_);
    const bool has_cache = !writable_cache_root().empty();
    std::atomic<std::uint64_t> bytes = 0;
    scans_.resize(files_.size());
    for_each_file("path", files_, progress_, [&](std::size_t file, const Advance& advance) {
      Scans scans = scan(file, advance);
      std::uint64_t size = 0;
      for (const ScannedColumn& column : scans) size += column.bytes();
      if (bytes.fetch_add(size) < kMostScansHeld || !has_cache) scans_[file] = std::move(scans);
    });
    if (!listings_.would_keep(bytes)) return join(key.folder, progress_.advance());
    return listings_.keep(key, progress_.advance(), [&](const Advance& advance) {
      return Listings::Made{join(key.folder, advance)};
    });
  }

  void read_outlines() {
    digests_.resize(files_.size());
    in_parallel(files_.size(), progress_.advance(), [&](std::size_t file, const Advance& advance) {
      if (files_[file].size == 0) return;
      const Advance only_alive = [&](std::uint64_t /*bytes*/) { advance(0); };
      blaming("path", files_[file].path, [&] {
        ListedTable listed = lister_of(file, only_alive).table();
        parts_[file].outline = std::move(listed.outline);
        digests_[file] = listed.digest;
      });
    });
    if (std::ranges::all_of(parts_,
                            [](const TablePart& part) { return part.outline.rows() == 0; })) {
      throw BadData("there is nothing to read: it has no rows");
    }
  }

  [[nodiscard]] FileLister lister_of(std::size_t file, const Advance& advance) const {
    return {spec_.format, files_[file], limits_, listings_, advance};
  }

  [[nodiscard]] Scans scan(std::size_t file, const Advance& advance) const {
    FileLister lister = lister_of(file, advance);
    Scans scans;
    for (const JoinedColumn& column : joined_.columns) {
      scans.push_back(ScannedColumn::of(column, file, parts_[file].outline, lister));
    }
    return scans;
  }

  IndexParts join(const std::string& folder, const Advance& advance) {
    const Advance only_alive = [&](std::uint64_t /*bytes*/) { advance(0); };
    IndexBuilder index;
    Spill<Group> groups;
    std::vector<ColumnBuilder> columns;
    columns.reserve(joined_.columns.size());
    while (columns.size() < joined_.columns.size()) columns.emplace_back(joined_, columns.size());
    for (std::uint32_t file = 0; file < files_.size(); ++file) {
      const TableOutline& outline = parts_[file].outline;
      auto first = static_cast<std::int64_t>(index.size());
      for (std::uint32_t number = 0; number < outline.groups.size(); ++number) {
        const std::int64_t rows = outline.groups[number];
        if (rows > 0) groups.push_back({std::exchange(first, first + rows), rows, file, number});
      }
      const std::string name = files_[file].path.substr(folder.size());
      index.begin_group(name + ", row ");
      index.add_numbered(to_size(outline.rows()));
      index.fingerprint().add(name);
      index.content().add(digests_[file]);
      blaming("path", files_[file].path, [&] {
        const Scans scans = scans_[file].empty() ? scan(file, only_alive) : std::move(scans_[file]);
        for (std::size_t i = 0; i < scans.size(); ++i) columns[i].add(file, outline, scans[i]);
      });
      advance(0);
      release_spilled_pages();
    }

    Catalog catalog{{}, joined_.classes, folder, joined_.notes};
    std::vector<ColumnFacts> facts;
    for (ColumnBuilder& column : columns) {
      catalog.schema.emplace_back(column.finish(index)).classes =
          joined_.columns[facts.size()].classes;
      facts.push_back(column.facts());
    }
    index.set_table(kGroups, std::move(groups));
    index.set_table(kColumnFacts, std::move(facts));
    return index.parts(catalog);
  }

  const Spec& spec_;
  const ColumnUse& use_;
  const Limits& limits_;
  const Listings& listings_;
  const std::function<void()>& alive_;
  Progress progress_;
  Omissions omissions_;
  JoinedColumns joined_;

  // One for each file.
  std::vector<DataFile> files_;
  std::vector<TablePart> parts_;
  std::vector<std::uint64_t> digests_;
  std::vector<Scans> scans_;
};

}  // namespace

std::vector<std::uint8_t> list(const Spec& spec, const ColumnUse& use, const Limits& limits,
                               const Listings& listings, const std::function<void()>& alive) {
  load_arrow_module();
  return TableLister(spec, use, limits, listings, alive).list();
}

}  // namespace stoker::table_index
