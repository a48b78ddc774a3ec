#include "data/sources/shards/tar_samples.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "data/sources/folder/image_names.hpp"
#include "data/sources/shards/tar_links.hpp"
#include "data/storage/omissions.hpp"
#include "pipeline/index/index.hpp"

namespace stoker {
namespace {

/// A member's key ends at the first dot of its file name. Returns kNotFound for a member that is no
/// part of a sample: one without a suffix, a hidden one, or one in "__meta__" or "__MACOSX".
std::size_t end_of_key(std::string_view name) {
  const std::size_t last_part = name.rfind('/') + 1;
  const std::size_t dot = name.find('.', last_part);
  const std::string_view top = name.substr(0, name.find('/'));
  return dot == last_part || top == "__meta__" || top == "__MACOSX" ? kNotFound : dot;
}

bool is_picture_without_suffix(const TarMember& member, ByteReader& reader) {
  return member.kind == TarMember::Kind::file && member.size >= kPictureStart &&
         member.name.find('.', member.name.rfind('/') + 1) == kNotFound &&
         is_start_of_picture(text_of(reader.at(member.offset, kPictureStart)));
}

/// Makes a sample of each run of adjacent files with one key.
class Grouper {
 public:
  Grouper(ByteReader& reader, ShardListing& shard) : reader_(reader), shard_(shard) {}

  void add(const TarMember& member, std::size_t dot) {
    const std::string_view key = std::string_view(member.name).substr(0, dot);
    const bool new_archive = std::exchange(archive_, member.archive) != member.archive;
    if (shard_.samples() == 0 || new_archive ||
        key != std::string_view(shard_.names).substr(key_begin_)) {
      key_begin_ = shard_.names.size();
      shard_.names += key;
      shard_.name_ends.push_back(shard_.names.size());
      shard_.member_ends.emplace_back();
      shard_.labels.push_back(Index::kNoLabel);
    }
    const std::string suffix = lower_case(std::string_view(member.name).substr(dot + 1));
    Seen& column = column_of(suffix);
    if (std::exchange(column.last_sample, shard_.samples()) == shard_.samples()) {
      throw BadData(fmt::format("the sample {} has \"{}\" twice, again at offset {}", key, suffix,
                                member.offset));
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
  std::size_t key_begin_ = 0;
  std::uint64_t archive_ = 0;
};

std::string_view key_of(const ShardListing& shard, std::size_t sample) {
  const std::size_t begin = sample == 0 ? 0 : shard.name_ends[sample - 1];
  return std::string_view(shard.names).substr(begin, shard.name_ends[sample] - begin);
}

std::span<const Member> members_of(const ShardListing& shard, std::size_t sample) {
  const std::size_t begin = sample == 0 ? 0 : shard.member_ends[sample - 1];
  return std::span(shard.members).subspan(begin, shard.member_ends[sample] - begin);
}

bool has_rising_keys(const ShardListing& shard) {
  for (std::size_t sample = 1; sample < shard.samples(); ++sample) {
    if (key_of(shard, sample - 1) >= key_of(shard, sample)) return false;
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
    const std::span<const Member> members = members_of(shard, run);
    auto& [key, sample] = *latest.try_emplace(key_of(shard, run), samples.size()).first;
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
    whole.names += sample.key;
    whole.name_ends.push_back(whole.names.size());
    whole.members.insert(whole.members.end(), sample.members.begin(), sample.members.end());
    whole.member_ends.push_back(whole.members.size());
    whole.labels.push_back(sample.label);
  }
  shard = std::move(whole);
}

}  // namespace

ShardListing list_tar_samples(ByteReader& reader, const Advance& advance) {
  ShardListing shard;
  Grouper grouper(reader, shard);
  std::optional<TarLinks> links;  // Few archives have any, and they cost a second walk.
  TarWalk walk(reader);
  while (const TarMember* const member = walk.next()) {
    const std::size_t dot = end_of_key(member->name);
    if (is_picture_without_suffix(*member, reader)) {
      shard.omit(omission::kUnlisted,
                 fmt::format("its member {} is a picture, but has no suffix", member->name));
    }
    if (dot == kNotFound) continue;
    if (member->kind == TarMember::Kind::file) grouper.add(*member, dot);
    if (!member->is_link()) continue;
    if (!links) links.emplace(reader);
    if (const auto file = links->resolve(*member)) {
      grouper.add(*file, dot);
    } else {
      shard.omit(omission::kLinks,
                 fmt::format("its member {} is a link to {}, which is no file in it", member->name,
                             member->target));
    }
  }
  if (!walk.trailing().empty()) shard.omit(omission::kTrailing, walk.trailing());
  join_scattered(shard, advance);
  return shard;
}

}  // namespace stoker
