// A record is its length (8 bytes), a checksum of that (4), its data, and a checksum of that (4).

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "base/system/faults.hpp"
#include "data/sources/shards/shard_source.hpp"
#include "data/sources/shards/tf_example.hpp"
#include "data/sources/shards/tf_objects.hpp"
#include "data/sources/source_kind.hpp"
#include "data/storage/inflate.hpp"

#ifdef STOKER_WITH_TFRECORD
#include <isa-l/crc.h>
#endif

namespace stoker {

#ifdef STOKER_WITH_TFRECORD
namespace {

using Type = Feature::Type;

constexpr std::uint64_t kHeader = 12;
constexpr std::uint64_t kChecksum = 4;

/// Protocol buffers' own limit.
constexpr std::uint64_t kLargestExample = INT32_MAX;

/// Whether the last four bytes are the masked CRC-32C of the others, at most `kLargestExample`.
bool checks_out(Bytes bytes) {
  const Bytes data = bytes.first(bytes.size() - kChecksum);
  // ISA-L only reads the bytes.
  const std::uint32_t crc =
      ~::crc32_iscsi(const_cast<std::uint8_t*>(data.data()), static_cast<int>(data.size()), ~0U);
  return std::rotr(crc, 15) + 0xa282ead8 == load<std::uint32_t>(bytes, data.size());
}

void parse_record(Bytes record, std::vector<Feature>& features) {
  if (record.size() - kChecksum > kLargestExample) throw BadData("the record is over 2 GiB");
  if (!checks_out(record)) throw BadData("the record is damaged: its checksum is wrong");
  parse_example(record.first(record.size() - kChecksum), features);
}

std::optional<DType> dtype_of(Type type) {
  if (type == Type::bytes) return std::nullopt;
  return type == Type::floats ? DType::float32 : DType::int64;
}

/// Learns the columns, their lengths and the labels from every record of a shard.
class Survey {
 public:
  explicit Survey(ShardListing& shard) : shard_(shard) {}

  /// Returns the record's label. A bad record stays a sample, to be reported when it is read.
  std::int32_t add(Bytes record) {
    try {
      parse_record(record, features_);
      counts_.clear();
      for (const Feature& feature : features_) counts_.push_back(feature.count());
    } catch (const BadData&) {
      return Index::kNoLabel;
    }
    std::int64_t label = Index::kNoLabel;
    for (std::size_t i = 0; i < features_.size(); ++i) {
      const Feature& feature = features_[i];
      if (feature.type == Type::unset) continue;
      ShardColumn& column = column_of(feature);
      if (column.dtype && column.dtype == dtype_of(feature.type)) {
        column.note_length(shard_.samples(), static_cast<std::int64_t>(counts_[i]));
      }
      if (feature.type == Type::integers && counts_[i] == 1 &&
          (feature.name == "label" || feature.name == "image/class/label")) {
        feature.copy_numbers({reinterpret_cast<std::uint8_t*>(&label), sizeof label});
      }
    }
    return as_label(static_cast<double>(label));
  }

 private:
  ShardColumn& column_of(const Feature& feature) {
    const auto found = numbers_.find(feature.name);
    if (found != numbers_.end()) return shard_.columns[found->second];
    if (numbers_.size() == ShardListing::kMostColumns) {
      throw BadData(fmt::format("it has more than the limit of {} features", numbers_.size()));
    }
    numbers_.emplace(feature.name, shard_.columns.size());
    shard_.columns.push_back({std::string(feature.name), dtype_of(feature.type)});
    return shard_.columns.back();
  }

  ShardListing& shard_;
  std::map<std::string, std::size_t, std::less<>> numbers_;
  std::vector<Feature> features_;
  std::vector<std::size_t> counts_;
};

class TFRecordSource final : public ShardSource {
 public:
  TFRecordSource(const TFRecord& spec, const Limits& limits)
      : ShardSource(spec, "tfrecord2", limits) {}

  [[nodiscard]] const SampleType* sample_type(std::size_t column) const override {
    return objects_.sample_type(column);
  }

 protected:
  void complete(Schema& schema) const override { TfObjects::add_columns(schema); }

  // A record's length may look like the start of compressed data, so its checksum decides.
  [[nodiscard]] DataFile unpack(const DataFile& file, const Advance& advance) const override {
    const std::string text = ByteReader(file, advance).head(kHeader);
    const Bytes head = bytes_of(text);
    if (head.size() < 2 || (head.size() == kHeader && checks_out(head))) return file;
    const bool zlib = head[0] == 0x78 && ((head[0] * 256) + head[1]) % 31 == 0;
    return zlib ? inflated(file, limits(), advance) : inflated_if_gzip(file, limits(), advance);
  }

  [[nodiscard]] ShardListing scan(const DataFile& file, const Advance& advance) const override {
    ByteReader reader(file, advance);
    ShardListing shard;
    Survey survey(shard);
    for (std::uint64_t at = 0; at < reader.size();) {
      if (!reader.holds(at, kHeader)) refuse_cut(reader, "record", at);
      const Bytes header = reader.at(at, kHeader);
      if (!checks_out(header)) {
        if (at == 0) refuse_format(reader, "a TFRecord file");
        throw BadData(fmt::format("the record at offset {} has a damaged header", at));
      }
      const auto length = load<std::uint64_t>(header);
      const std::uint64_t size = length + kChecksum;
      if (length > reader.size() || !reader.holds(at + kHeader, size)) {
        refuse_cut(reader, "record", at);
      }
      at += kHeader;
      const bool readable = length <= kLargestExample;
      shard.labels.push_back(readable ? survey.add(reader.at(at, size)) : Index::kNoLabel);
      shard.members.push_back(Member::of(at, size));
      at += size;
    }
    return shard;
  }

  bool has(const Index& index, std::int64_t sample, std::size_t column) override {
    const Feature* const feature = feature_for(index, sample, column);
    const Column& wanted = index.catalog().schema[column];
    if (const auto is_there = TfObjects::has(wanted, feature)) return *is_there;
    // A feature without a type counts as an empty list of any type.
    return feature != nullptr &&
           (feature->type != Type::unset || index.catalog().schema[column].varies());
  }

  Value open(const Index& index, std::int64_t sample, std::size_t column) override {
    const Feature* const found = feature_for(index, sample, column);
    const Column& expected = index.catalog().schema[column];
    if (TfObjects::has(expected, found).has_value()) {
      const Exif exif = column_use().turns_pictures ? Exif::apply : Exif::ignore;
      return Value(objects_.make(expected, column, features_, exif, limits()));
    }
    const Feature& feature = *found;
    if (feature.type == Type::unset) return {};
    const std::optional<DType> dtype = dtype_of(feature.type);
    if (expected.kind == Column::Kind::bytes ? dtype.has_value() : dtype != expected.dtype) {
      throw BadData(fmt::format("\"{}\" holds {} here, and another type in the first record",
                                feature.name, dtype ? name_of(*dtype) : "bytes"));
    }
    const std::size_t count = feature.count();
    if (!dtype) {
      if (count <= 1) return Value(feature.last_string());
      throw BadData(
          fmt::format("\"{}\" holds {} byte strings, and a field takes one", feature.name, count));
    }
    if (index.has_lengths(column) ? std::cmp_not_equal(count, index.length(sample, column))
                                  : count != 1 && !expected.varies()) {
      throw BadData(
          fmt::format("the {} numbers of \"{}\" do not fit its column", count, feature.name));
    }
    require_within_limit(count * size_of(*dtype));
    const MutableBytes numbers = numbers_[column].take(count * size_of(*dtype));
    feature.copy_numbers(numbers);
    return Value(numbers);
  }

  void hint(const Index& index, std::int64_t sample, std::size_t /*column*/) override {
    if (std::exchange(hinted_, sample) == sample) return;
    value_of(index, sample, members(index, sample).front()).prefetch();
  }

 private:
  /// The whole record is read and checked once, for all its columns.
  const Feature* feature_for(const Index& index, std::int64_t sample, std::size_t column) {
    if (sample != parsed_) {
      parsed_ = -1;
      const Value record = value_of(index, sample, members(index, sample).front());
      require_within_limit(record.size());
      parse_record(record.read(record_), features_);
      parsed_ = sample;
    }
    return find_feature(features_, index.catalog().schema[column].name);
  }

  std::int64_t hinted_ = -1;
  std::int64_t parsed_ = -1;
  Buffer record_;
  std::vector<Feature> features_;
  std::map<std::size_t, Buffer> numbers_;
  TfObjects objects_;
};

}  // namespace
#endif

const SourceKind<TFRecord> kinds::kTFRecord{
    .summary = "TensorFlow's records of `tf.Example`.",
#ifdef STOKER_WITH_TFRECORD
    .open = open_as<TFRecordSource>,
#else
    .open = [](const TFRecord&, const Limits&) -> std::unique_ptr<Source> {
      throw PipelineError(
          "source: this build of Stoker cannot read TFRecord files (install libisal-dev and "
          "libprotozero-dev, and build it again)");
    },
#endif
};

}  // namespace stoker
