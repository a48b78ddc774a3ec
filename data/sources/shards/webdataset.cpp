#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "data/sources/manifest/cell_reader.hpp"
#include "data/sources/shards/json_columns.hpp"
#include "data/sources/shards/sample_members.hpp"
#include "data/sources/shards/shard_source.hpp"
#include "data/sources/shards/tar.hpp"
#include "data/sources/source_kind.hpp"
#include "data/storage/inflate.hpp"
#include "data/storage/omissions.hpp"
#include "pipeline/index/index.hpp"

namespace stoker {
namespace {

constexpr int kMostLinksInRow = 8;

std::string normal_name(const std::filesystem::path& name) { return name.lexically_normal(); }

/// Finds the data that a link in a tar file stands for.
class TarLinks {
 public:
  /// Walks the file, and keeps the name of every member. Throws BadData.
  explicit TarLinks(ByteReader& reader) {
    TarWalk walk(reader);
    while (const TarMember* const member = walk.next()) {
      members_.insert_or_assign({member->archive, normal_name(member->name)}, *member);
    }
  }

  /// Returns the link's target under the link's name, or nullopt if its archive has no such file.
  [[nodiscard]] std::optional<TarMember> resolve(const TarMember& link) const {
    const TarMember* at = &link;
    for (int step = 0; step < kMostLinksInRow && at->is_link(); ++step) {
      // A hard link names its target from the top of the archive.
      const std::filesystem::path folder = at->kind == TarMember::Kind::hard_link
                                               ? ""
                                               : std::filesystem::path(at->name).parent_path();
      const auto found = members_.find({link.archive, normal_name(folder / at->target)});
      if (found == members_.end()) return std::nullopt;
      at = &found->second;
    }
    if (at->kind != TarMember::Kind::file) return std::nullopt;
    TarMember file = *at;
    file.name = link.name;
    return file;
  }

 private:
  /// By archive and name.
  std::map<std::pair<std::uint64_t, std::string>, TarMember> members_;
};

/// Makes a sample of each run of adjacent files with one key.
class Grouper {
 public:
  Grouper(ByteReader& reader, ShardListing& shard) : reader_(reader), shard_(shard) {}

  void add(const TarMember& member, std::size_t dot) {
    const std::string_view key = std::string_view(member.name).substr(0, dot);
    const bool new_archive = std::exchange(archive_, member.archive) != member.archive;
    if (shard_.samples() == 0 || new_archive || key != shard_.name_of(shard_.samples() - 1)) {
      shard_.names.append(key);
      shard_.name_ends.push_back(shard_.names.size());
      shard_.member_ends.push_back(0);
      shard_.labels.push_back(Index::kNoLabel);
    }
    const std::string suffix = lower_case(std::string_view(member.name).substr(dot + 1));
    Seen& column = column_of(suffix);
    if (std::exchange(column.last_sample, shard_.samples()) == shard_.samples()) {
      refuse_repeated_suffix(key, suffix, member);
    }
    shard_.members.push_back(Member::of(member.offset, member.size, column.number));
    shard_.member_ends.back() = shard_.members.size();
    if (suffix == "cls" && member.size <= 32) {
      const auto text = trimmed(text_of(reader_.at(member.offset, member.size)));
      shard_.labels.back() = as_label(parse_number<std::int32_t>(text).value_or(-1));
    }
  }

 private:
  struct Seen {
    std::uint32_t number;
    std::size_t last_sample;
  };

  Seen& column_of(const std::string& suffix) {
    const auto [found, is_new] =
        seen_.try_emplace(suffix, Seen{static_cast<std::uint32_t>(seen_.size()), 0});
    if (is_new) shard_.columns.push_back({suffix});
    if (seen_.size() <= ShardListing::kMostColumns) return found->second;
    throw BadData(fmt::format(
        "its members have more than {} suffixes, such as \"{}\" (a key ends at a name's first dot)",
        ShardListing::kMostColumns, suffix));
  }

  ByteReader& reader_;
  ShardListing& shard_;
  std::map<std::string, Seen> seen_;
  std::uint64_t archive_ = 0;
};

bool has_rising_keys(const ShardListing& shard) {
  for (std::size_t sample = 1; sample < shard.samples(); ++sample) {
    if (shard.name_of(sample - 1) >= shard.name_of(sample)) return false;
  }
  return true;
}

/// Without --sort=name, tar scatters the files of one sample. So a key that comes again with new
/// suffixes joins the earlier sample, while one that repeats a suffix begins a new sample.
void join_scattered(ShardListing& shard, const Advance& advance) {
  if (has_rising_keys(shard)) return;
  struct Joined {
    std::string_view key;
    std::int32_t label = Index::kNoLabel;
    std::vector<Member> members{};
  };
  std::vector<Joined> samples;
  std::unordered_map<std::string_view, std::size_t> latest(shard.samples());
  for (std::size_t run = 0; run < shard.samples(); ++run) {
    if (run % 65536 == 0) advance(0);
    const std::span<const Member> members = shard.members_of(run);
    auto& [key, sample] = *latest.try_emplace(shard.name_of(run), samples.size()).first;
    if (sample < samples.size() &&
        std::ranges::find_first_of(members, samples[sample].members, {}, &Member::tag,
                                   &Member::tag) != members.end()) {
      sample = samples.size();
    }
    if (sample == samples.size()) samples.push_back({key});
    Joined& joined = samples[sample];
    joined.members.insert(joined.members.end(), members.begin(), members.end());
    joined.label = std::max(joined.label, shard.labels[run]);
  }

  ShardListing whole{.columns = std::move(shard.columns), .omitted = std::move(shard.omitted)};
  for (const Joined& sample : samples) {
    whole.names.append(sample.key);
    whole.name_ends.push_back(whole.names.size());
    whole.members.append(sample.members);
    whole.member_ends.push_back(whole.members.size());
    whole.labels.push_back(sample.label);
  }
  shard = std::move(whole);
}

class WebDatasetSource final : public ShardSource {
 public:
  WebDatasetSource(const WebDataset& spec, const Limits& limits)
      : ShardSource(spec, "webdataset3", limits) {}

 protected:
  [[nodiscard]] DataFile unpack(const DataFile& file, const Advance& advance) const override {
    return inflated_if_compressed(file, limits(), advance, require_tar_start);
  }

  /// Groups the files of a tar into samples by their keys, as WebDataset does. Throws BadData.
  [[nodiscard]] ShardListing scan(const DataFile& file, const Advance& advance) const override {
    ByteReader reader(file, advance);
    ShardListing shard;
    Grouper grouper(reader, shard);
    std::optional<TarLinks> links;  // Few archives have any, and they cost a second walk.
    TarWalk walk(reader);
    while (const TarMember* const member = walk.next()) {
      const std::size_t dot = end_of_key(member->name);
      if (auto found = picture_without_suffix(*member, reader)) {
        shard.omit(omission::kUnlisted, std::move(*found));
      }
      if (dot == kNotFound) continue;
      if (member->kind == TarMember::Kind::file) grouper.add(*member, dot);
      if (!member->is_link()) continue;
      if (!links) links.emplace(reader);
      if (const auto target = links->resolve(*member)) {
        grouper.add(*target, dot);
      } else {
        shard.omit(omission::kLinks,
                   fmt::format("its member {} is a link to {}, which is no file in it",
                               member->name, member->target));
      }
    }
    if (!walk.trailing().empty()) shard.omit(omission::kTrailing, walk.trailing());
    join_scattered(shard, advance);
    return shard;
  }

  [[nodiscard]] bool has_names() const override { return true; }

  [[nodiscard]] std::vector<std::string> json_columns() const override {
    std::vector<std::string> names = column_use().named;
    names.insert(names.end(), column_use().ordered_by.begin(), column_use().ordered_by.end());
    return json_columns_among(names);
  }

  /// "txt.gz" can also be read inflated, as "txt".
  void complete(Schema& schema) const override {
    for (std::size_t i = 0, stored = schema.size(); i < stored; ++i) {
      std::string name = schema[i].name;
      if (!name.ends_with(kGzipSuffix)) continue;
      name.resize(name.size() - kGzipSuffix.size());
      if (std::ranges::count(schema, name, &Column::name) == 0) schema.push_back({name});
    }
  }

  bool has(const Index& index, std::int64_t sample, std::size_t column) override {
    if (CellReader::is_cells(index, column)) return CellReader::has(index, sample, column);
    return member_for(index, sample, column) != nullptr;
  }

  Value open(const Index& index, std::int64_t sample, std::size_t column) override {
    if (CellReader::is_cells(index, column)) return cells_.open(index, sample, column);
    const Member& member = *member_for(index, sample, column);
    Value stored = value_of(index, sample, member);
    if (member.tag == column) return stored;
    require_within_limit(stored.size());
    inflate_member(stored.read(packed_), inflated_[column],
                   [this](std::uint64_t size) { require_within_limit(size); });
    return Value(inflated_[column]);
  }

  void hint(const Index& index, std::int64_t sample, std::size_t column) override {
    if (CellReader::is_cells(index, column)) {
      cells_.hint(index, sample, column);
      return;
    }
    const Member* const member = member_for(index, sample, column);
    if (member != nullptr) value_of(index, sample, *member).prefetch();
  }

 private:
  static const Member* member_for(const Index& index, std::int64_t sample, std::size_t column) {
    const std::span<const Member> all = members(index, sample);
    auto found = std::ranges::find(all, column, &Member::tag);
    if (found == all.end()) {
      const Schema& schema = index.catalog().schema;
      found = std::ranges::find_if(all, [&](const Member& member) {
        if (member.tag >= schema.size()) refuse_index();
        const std::string_view name = schema[member.tag].name;
        return name.ends_with(kGzipSuffix) &&
               name.substr(0, name.size() - kGzipSuffix.size()) == schema[column].name;
      });
    }
    return found == all.end() ? nullptr : &*found;
  }

  CellReader cells_{file_set()};
  Buffer packed_;
  std::map<std::size_t, std::vector<std::uint8_t>> inflated_;
};

}  // namespace

const SourceKind<WebDataset> kinds::kWebDataset{
    .summary = "Tar shards, whose suffixes are the columns.",
    .open = open_as<WebDatasetSource>,
};

}  // namespace stoker
