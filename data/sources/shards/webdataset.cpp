#include <algorithm>
#include <map>

#include "data/sources/shards/shard_source.hpp"
#include "data/sources/shards/tar.hpp"
#include "data/sources/shards/tar_samples.hpp"
#include "data/sources/source_kind.hpp"
#include "data/storage/inflate.hpp"

namespace stoker {
namespace {

constexpr std::string_view kGzip = ".gz";

class WebDatasetSource final : public ShardSource {
 public:
  WebDatasetSource(const WebDataset& spec, const Limits& limits)
      : ShardSource(spec, "webdataset3", limits) {}

 protected:
  [[nodiscard]] DataFile unpack(const DataFile& file, const Advance& advance) const override {
    return inflated_if_gzip(file, limits(), advance, require_tar_start);
  }

  [[nodiscard]] ShardListing scan(const DataFile& file, const Advance& advance) const override {
    ByteReader reader(file, advance);
    return list_tar_samples(reader, advance);
  }

  /// "txt.gz" can also be read inflated, as "txt".
  void complete(Schema& schema) const override {
    for (std::size_t i = 0, stored = schema.size(); i < stored; ++i) {
      std::string name = schema[i].name;
      if (!name.ends_with(kGzip)) continue;
      name.resize(name.size() - kGzip.size());
      if (std::ranges::count(schema, name, &Column::name) == 0) schema.push_back({name});
    }
  }

  bool has(const Index& index, std::int64_t sample, std::size_t column) override {
    return member_for(index, sample, column) != nullptr;
  }

  Value open(const Index& index, std::int64_t sample, std::size_t column) override {
    const Member& member = *member_for(index, sample, column);
    Value stored = value_of(index, sample, member);
    if (member.tag == column) return stored;
    require_within_limit(stored.size());
    ByteReader packed(stored.read(packed_));
    std::vector<std::uint8_t>& plain = inflated_[column];
    plain.clear();
    inflate_all(packed, [&](Bytes bytes) {
      require_within_limit(plain.size() + bytes.size());
      plain.insert(plain.end(), bytes.begin(), bytes.end());
    });
    return Value(plain);
  }

  void hint(const Index& index, std::int64_t sample, std::size_t column) override {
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
        const std::string_view name = schema[member.tag].name;
        return name.ends_with(kGzip) &&
               name.substr(0, name.size() - kGzip.size()) == schema[column].name;
      });
    }
    return found == all.end() ? nullptr : &*found;
  }

  Buffer packed_;
  std::map<std::size_t, std::vector<std::uint8_t>> inflated_;
};

}  // namespace

const SourceKind<WebDataset> kinds::kWebDataset{
    .summary = "Tar shards, whose suffixes are the columns.",
    .open = open_as<WebDatasetSource>,
};

}  // namespace stoker
