#include "data/sources/shards/tar_stream.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/system/faults.hpp"
#include "base/system/log.hpp"
#include "base/text/characters.hpp"
#include "base/text/text.hpp"
#include "data/sources/shards/sample_members.hpp"
#include "data/sources/shards/shard_listing.hpp"
#include "data/storage/inflate.hpp"

namespace stoker {
namespace {

/// Headers and their extensions must fit, however low `limits.sample_bytes` is. A sample that is
/// over that limit and within this one is a bad sample, as it is in a file.
constexpr std::uint64_t kAlwaysBuffered = 16 << 20;

}  // namespace

TarStream::TarStream(Pull pull, const Omissions& omissions, const Limits& limits)
    : omissions_(omissions),
      most_bytes_(std::max(to_size(limits.sample_bytes), kAlwaysBuffered)),
      stored_(std::move(pull), most_bytes_) {}

void TarStream::open() {
  if (stored_.head(3) == "\x1f\x8b\x08") {
    reader_ = &inflated_.emplace(inflating(stored_), most_bytes_);
  }
  walk_.emplace(*reader_);
  if (reader_->holds(0, 1)) ahead_ = next_file();
  if (ahead_ != nullptr) return;
  leave_out(omission::kEmpty, reader_->size() == 0 ? "it is empty" : "it has no samples");
}

std::optional<TarSample> TarStream::next() {
  if (!walk_) open();
  if (ahead_ == nullptr) return std::nullopt;
  const auto key_of = [](const TarMember& member) {
    return std::string_view(member.name).substr(0, end_of_key(member.name));
  };
  TarSample sample{std::string(key_of(*ahead_))};
  const std::uint64_t archive = ahead_->archive;
  std::uint64_t size = 0;
  for (; ahead_ != nullptr && ahead_->archive == archive && key_of(*ahead_) == sample.key;
       ahead_ = next_file()) {
    std::string suffix = lower_case(std::string_view(ahead_->name).substr(sample.key.size() + 1));
    if (std::ranges::count(sample.files, suffix, &TarSample::File::suffix) > 0) {
      refuse_repeated_suffix(sample.key, suffix, *ahead_);
    }
    size += ahead_->size;
    if (size > most_bytes_ || sample.files.size() == ShardListing::kMostColumns) {
      throw BadData(fmt::format(
          "the sample {} has more than {} members, or more bytes than limits.sample_bytes (a key "
          "ends at a name's first dot)",
          sample.key, ShardListing::kMostColumns));
    }
    const Bytes bytes = reader_->at(ahead_->offset, ahead_->size);
    sample.files.push_back({std::move(suffix), {bytes.begin(), bytes.end()}});
  }
  return sample;
}

const TarMember* TarStream::next_file() {
  while (const TarMember* const member = walk_->next()) {
    if (const auto found = picture_without_suffix(*member, *reader_)) {
      leave_out(omission::kUnlisted, *found);
    }
    if (end_of_key(member->name) == kNotFound) continue;
    if (member->kind == TarMember::Kind::file) return member;
    if (!member->is_link()) continue;
    leave_out(omission::kLinks,
              fmt::format("its member {} is a link to {}, which a stream cannot follow; tar's "
                          "--dereference and --hard-dereference store the files",
                          member->name, member->target));
  }
  if (!walk_->trailing().empty()) leave_out(omission::kTrailing, walk_->trailing());
  return nullptr;
}

void TarStream::leave_out(std::string_view kind, const std::string& example) {
  if (!omissions_.allows(kind)) {
    throw BadData(fmt::format(R"({} (if leaving it out is meant, add "{}" to source.leave_out))",
                              example, kind));
  }
  if (logged_.insert(kind).second) {
    log::info(
        printable(fmt::format(R"(left out as "{}", and so will others be: {})", kind, example)));
  }
}

}  // namespace stoker
