#include "data/sources/shards/shard_source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/system/faults.hpp"
#include "data/sources/shards/json_columns.hpp"
#include "data/sources/shards/shard_joiner.hpp"
#include "data/storage/cache/cache_folder.hpp"
#include "data/storage/inflate.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

/// Listings past this many bytes are dropped once they are in the cache, and are read from there
/// again when their turn comes to be joined.
constexpr std::uint64_t kMostListingsHeld = std::uint64_t{16} << 20;

Hash hash_of_names(Hash hash, const std::vector<std::string>& names) {
  for (const std::string& name : names) hash.add(name);
  return hash;
}

}  // namespace

struct ShardSource::Listed {
  ShardListing shard{};
  Spill<std::uint8_t> json_cells{};
  std::uint64_t bytes = 0;
};

std::vector<std::uint8_t> ShardSource::list(const std::function<void()>& alive) {
  Progress progress(first_of(paths_), alive);
  const Advance advance = progress.advance();
  Omissions omissions(leave_out_, accept_);
  std::vector<DataFile> files = find_files("path", paths_, progress, omissions);
  const ListingKey key = key_of(files, advance);
  std::optional<IndexParts> parts;
  blaming("path", first_of(paths_), [&] {
    parts = listings().find(key, advance);
    if (parts) {
      const Bytes unpacked = parts->table(shard_table::kUnpacked).bytes;
      if (unpacked.size() != files.size()) refuse_index();
      for_each_file("path", files, progress, [&](std::size_t i, const Advance& working) {
        if (unpacked[i] != 0) files[i] = unpack(files[i], working);
      });
    } else {
      parts = make_index(key, files, omissions, progress);
    }
    place_files(files, *parts);
  });
  parts->catalog.root = key.folder;
  omissions.report(parts->catalog);
  progress.finish(parts->samples);
  return parts->pack();
}

ListingKey ShardSource::key_of(const std::vector<DataFile>& files, const Advance& advance) const {
  std::vector<DataFile> all(2 * files.size());
  in_parallel(files.size(), advance, [&](std::size_t i, const Advance& /*advance*/) {
    all[2 * i] = files[i];
    blaming("path", files[i].path, [&] {
      if (const auto path = side_file(files[i])) all[(2 * i) + 1] = examine(*path);
    });
  });
  std::erase_if(all, [](const DataFile& file) { return file.path.empty(); });
  const Hash options = hash_of_names(hash_of_allowances(leave_out_, accept_), json_columns());
  return ListingKey::of_source(std::move(all), kind_, options.value());
}

ShardSource::Listed ShardSource::list_shard(const DataFile& file, const Omissions& omissions,
                                            const Advance& advance) const {
  Listed listed;
  if (file.stamp.size == 0) return listed;
  {
    const Spill<std::uint8_t> packed = listings().of_file(
        file, kind_, advance, [&](const Advance& working) { return scan(file, working).pack(); });
    listed = {ShardListing::unpack(packed), {}, packed.size()};
  }
  if (listed.shard.samples() > 0 && listed.shard.name_ends.empty() == has_names())
    refuse_shard_listing();
  arrange(file, listed.shard, omissions, advance);
  const std::vector<std::string> names = json_columns();
  if (names.empty()) return listed;
  const std::string kind =
      fmt::format("json1-{:016x}", hash_of_names(Hash().add(kind_), names).value());
  listed.json_cells = listings().of_file(file, kind, advance, [&](const Advance& working) {
    return scan_json_columns(file, listed.shard, names, working);
  });
  listed.bytes += listed.json_cells.size();
  return listed;
}

// Ranks share the scanning through the cache, and then one of them joins the listings for all.
IndexParts ShardSource::make_index(const ListingKey& key, std::vector<DataFile>& files,
                                   const Omissions& omissions, Progress& progress) const {
  const bool has_cache = !writable_cache_root().empty();
  std::vector<std::optional<Listed>> shards(files.size());
  std::atomic<std::uint64_t> bytes = 0;
  for_each_file("path", files, progress, [&](std::size_t i, const Advance& advance) {
    if (files[i].size > 0) files[i] = unpack(files[i], advance);
    Listed listed = list_shard(files[i], omissions, advance);
    if (bytes.fetch_add(listed.bytes) < kMostListingsHeld || !has_cache)
      shards[i] = std::move(listed);
  });
  const auto join_all = [&](const Advance& advance) {
    return join(key.folder, files, omissions, advance, [&](std::size_t i) {
      std::optional<Listed> held = std::exchange(shards[i], std::nullopt);
      return held ? std::move(*held)
                  : list_shard(files[i], omissions, [&](std::uint64_t /*bytes*/) { advance(0); });
    });
  };
  if (!listings().would_keep(bytes)) return join_all(progress.advance());
  return listings().keep(key, progress.advance(), [&](const Advance& advance) {
    Listings::Made made{join_all(advance)};
    keep_excerpts(made.parts, files, advance);
    return made;
  });
}

IndexParts ShardSource::join(std::string_view root, const std::vector<DataFile>& files,
                             const Omissions& earlier, const Advance& advance,
                             const std::function<Listed(std::size_t)>& listing_of) const {
  Omissions omissions(leave_out_, accept_);
  ShardJoiner joiner(advance);
  CellFiles cell_files(files, advance);
  JsonColumns json(json_columns(), cell_files);
  std::vector<std::uint8_t> unpacked;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::string& path = files[i].path;
    unpacked.push_back(files[i].copy.empty() ? 0 : 1);
    blaming("path", path, [&] {
      Listed listed = listing_of(i);
      for (const auto& [kind, example, count] : listed.shard.omitted) {
        omissions.note(kind, fmt::format("{}: {}", path, example), count);
      }
      if (listed.shard.samples() == 0) {
        omissions.note(omission::kEmpty,
                       path + (files[i].size == 0 ? ": it is empty" : ": it has no samples"));
      } else {
        json.add(i, listed.shard.samples(), listed.json_cells);
      }
      joiner.add(path.substr(root.size()), std::move(listed.shard));
    });
  }
  Catalog catalog;
  IndexBuilder& index = joiner.finish(catalog.schema);
  if (index.size() == 0 || catalog.schema.empty()) {
    const std::string& example =
        (earlier.first_example().empty() ? omissions : earlier).first_example();
    throw PipelineError(fmt::format(
        "source.path: there is nothing to read: {}",
        example.empty() ? first_of(paths_) + ": its samples have no columns" : example));
  }
  complete(catalog.schema);
  json.finish(index, catalog, advance);
  omissions.report(catalog);
  index.set_table(shard_table::kUnpacked, std::move(unpacked));
  return index.parts(catalog);
}

std::vector<Value> ShardSource::stored_values(const Index& index, std::int64_t sample) {
  std::vector<Value> values;
  for (const Member& member : members(index, sample)) {
    values.push_back(value_of(index, sample, member));
  }
  return values;
}

DataFile ShardSource::unpack(const DataFile& file, const Advance& advance) const {
  return inflated_if_gzip(file, limits(), advance);
}

std::span<const Member> ShardSource::members(const Index& index, std::int64_t sample) {
  const auto all = index.items<Member>(shard_table::kMembers);
  const auto ends = index.items<std::uint64_t>(shard_table::kMemberEnds);
  const auto found = ends.empty() ? all.slice(to_size(sample), 1) : all.row(ends, to_size(sample));
  if (found.empty()) refuse_index();
  return found;
}

Value ShardSource::value_of(const Index& index, std::int64_t sample, const Member& member) {
  if (member.size == Member::kHuge) throw BadData("it has 4 GiB or more, which is past the limit");
  return {files_.open(index, index.group(sample)), member.offset, member.size};
}

}  // namespace stoker
