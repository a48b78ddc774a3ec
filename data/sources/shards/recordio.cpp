// MXNet's image records. Each has a 24-byte header, as many extra labels as the header's first word
// says, and then the image.

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "base/text/characters.hpp"
#include "base/text/parse.hpp"
#include "data/sources/shards/shard_source.hpp"
#include "data/sources/source_kind.hpp"
#include "data/storage/byte_reader.hpp"

namespace stoker {
namespace {

// The framing of RecordIO, from dmlc-core. A part is a magic number, a word with the kind of part
// above a 29-bit length, and the data, padded to 4 bytes. The writer cuts a record into parts
// wherever its data has the magic number at a multiple of 4, and drops it there. So an aligned
// magic number always begins a part.
namespace framing {

constexpr std::uint32_t kMagic = 0xced7230a;
constexpr std::uint64_t kHeaderBytes = 8;

struct Record {
  /// The size of the data, with the parts joined.
  std::uint64_t size = 0;
  bool in_parts = false;

  /// The offset after its last byte. The next record is at the next multiple of 4.
  std::uint64_t end = 0;
};

constexpr std::uint32_t kWhole = 0;
constexpr std::uint32_t kFirst = 1;
constexpr std::uint32_t kMiddle = 2;
constexpr std::uint32_t kLast = 3;
constexpr unsigned kLengthBits = 29;

std::uint32_t kind_in(Bytes header) { return load<std::uint32_t>(header, 4) >> kLengthBits; }

/// Reads the record at `offset`, and puts up to `most` of its bytes in `data`. Throws BadData.
Record read(ByteReader& reader, std::uint64_t offset, std::uint64_t most,
            std::vector<std::uint8_t>& data) {
  data.clear();
  Record record;
  for (std::uint64_t at = offset;; at = round_up(record.end, 4)) {
    if (!reader.holds(at, kHeaderBytes)) refuse_cut(reader, "record", offset);
    const Bytes header = reader.at(at, kHeaderBytes);
    const std::uint32_t kind = kind_in(header);
    const std::uint64_t length = load<std::uint32_t>(header, 4) & ((1U << kLengthBits) - 1);
    const bool in_sequence = at == offset ? kind <= kFirst : kind == kMiddle || kind == kLast;
    if (load<std::uint32_t>(header) != kMagic || !in_sequence) {
      if (at == 0) refuse_format(reader, "a RecordIO file");
      throw BadData(fmt::format("the record at offset {} has a damaged header", at));
    }
    if (!reader.holds(at + kHeaderBytes, length)) refuse_cut(reader, "record", offset);

    if (at != offset) {
      const Bytes magic =
          bytes_of(std::span(&kMagic, 1)).first(std::min<std::uint64_t>(4, most - data.size()));
      data.insert(data.end(), magic.begin(), magic.end());
      record.size += sizeof kMagic;
    }
    const Bytes part = reader.at(at + kHeaderBytes, std::min(length, most - data.size()));
    data.insert(data.end(), part.begin(), part.end());
    record.size += length;
    record.end = at + kHeaderBytes + length;
    record.in_parts = kind != kWhole;
    if (kind == kWhole || kind == kLast) return record;
  }
}

/// The first record in [offset, end), or `end`. `offset` is a multiple of 4.
std::uint64_t find_start(ByteReader& reader, std::uint64_t offset, std::uint64_t end) {
  for (; offset < end && reader.holds(offset, kHeaderBytes); offset += 4) {
    const Bytes header = reader.at(offset, kHeaderBytes);
    if (load<std::uint32_t>(header) == kMagic && kind_in(header) <= kFirst) return offset;
  }
  return end;
}

}  // namespace framing

constexpr std::size_t kRecordLabelColumn = 1;
constexpr std::uint64_t kImageHeader = 24;

/// A large file is scanned in parallel, in pieces of this size.
constexpr std::uint64_t kPiece = std::uint64_t{256} << 20;

// A member is a whole record with its framing. Its tag is the header's count of labels, combined
// with these flags.
constexpr std::uint32_t kInParts = 1U << 31U;
constexpr std::uint32_t kMalformed = 1U << 30U;
constexpr std::uint32_t kNoImage = 1U << 29U;
constexpr std::uint32_t kCount = kNoImage - 1;

std::uint64_t labels_at(std::uint32_t count) { return count == 0 ? 4 : kImageHeader; }
std::uint64_t image_at(std::uint32_t count) { return kImageHeader + (std::uint64_t{4} * count); }

/// Adds the record at `offset`, and returns the offset of the next.
std::uint64_t add_record(ByteReader& reader, std::uint64_t offset, std::vector<std::uint8_t>& head,
                         ShardListing& shard) {
  const framing::Record record = framing::read(reader, offset, image_at(1), head);
  const std::uint32_t count = head.size() < 4 ? 0 : load<std::uint32_t>(head);
  const bool sound = count <= kCount && image_at(count) <= record.size;
  const std::uint32_t tag = !sound ? kMalformed
                                   : count | (record.in_parts ? kInParts : 0) |
                                         (image_at(count) == record.size ? kNoImage : 0);
  shard.members.push_back(Member::of(offset, record.end - offset, tag));
  shard.labels.push_back(sound ? as_label(load<float>(head, labels_at(count))) : Index::kNoLabel);
  return round_up(record.end, 4);
}

/// The records that the lines "key offset" of an .idx name, in its order.
Spill<std::size_t> records_in(const std::string& path, std::span<const Member> members,
                              const Advance& advance) {
  ByteReader reader(examine(path), advance);
  Spill<std::uint8_t> whole;
  while (whole.size() < reader.size()) whole.append(reader.some(whole.size(), 1 << 20));
  std::string_view text = text_of(whole);
  Spill<std::size_t> records;
  for (std::size_t number = 1; !text.empty(); ++number) {
    if (number % 4096 == 0) advance(0);
    const std::string_view line = trimmed(take_line(text));
    if (line.empty()) continue;
    const auto offset = parse_number<std::uint64_t>(line.substr(line.find_last_of(" \t") + 1));
    const auto found = std::ranges::lower_bound(members, offset.value_or(0), {}, &Member::offset);
    if (found == members.end() || found->offset != offset) {
      throw BadData(fmt::format(
          "line {} of {}, {}, names no record of this file (delete the .idx, which is not needed)",
          number, path, shown(line)));
    }
    records.push_back(to_size(found - members.begin()));
  }
  return records;
}

class RecordIOSource final : public ShardSource {
 public:
  RecordIOSource(const RecordIO& spec, const Limits& limits)
      : ShardSource(spec, "recordio2", limits) {}

 protected:
  [[nodiscard]] ShardListing scan(const DataFile& file, const Advance& advance) const override {
    std::vector<ShardListing> pieces((file.size + kPiece - 1) / kPiece);
    in_parallel(pieces.size(), advance, [&](std::size_t i, const Advance& working) {
      ByteReader reader(file, working);
      const std::uint64_t end = std::min(file.size, (i + 1) * kPiece);
      std::vector<std::uint8_t> head;
      std::uint64_t at = i == 0 ? 0 : framing::find_start(reader, i * kPiece, end);
      while (at < end) at = add_record(reader, at, head, pieces[i]);
    });

    // Each piece must start where the last one ended. Any records between them are scanned here.
    ByteReader reader(file, advance);
    std::vector<std::uint8_t> head;
    ShardListing shard;
    std::uint64_t at = 0;
    for (ShardListing& whole : pieces) {
      const ShardListing piece = std::exchange(whole, {});
      for (std::size_t i = 0; i < piece.samples(); ++i) {
        const Member& member = piece.members[i];
        while (at < member.offset) at = add_record(reader, at, head, shard);
        if (at != member.offset || member.size == Member::kHuge) continue;
        shard.members.push_back(member);
        shard.labels.push_back(piece.labels[i]);
        at = round_up(at + member.size, 4);
      }
      advance(0);
    }
    while (at < file.size) at = add_record(reader, at, head, shard);
    return shard;
  }

  [[nodiscard]] std::optional<std::string> side_file(const DataFile& file) const override {
    std::string idx = std::filesystem::path(file.path).replace_extension(".idx");
    if (idx == file.path || kind_of(idx) != FolderEntry::Kind::file) return std::nullopt;
    return idx;
  }

  void arrange(const DataFile& file, ShardListing& shard, const Omissions& omissions,
               const Advance& advance) const override {
    const ShardListing all = std::exchange(shard, {});
    shard.columns.push_back({"image"});
    shard.columns.push_back({"label", DType::float32});
    const std::string idx = side_file(file).value_or("");
    Spill<std::size_t> records;
    if (idx.empty()) {
      records.resize(all.samples());
      std::iota(records.begin(), records.end(), 0);
    } else {
      records = records_in(idx, all.members, advance);
    }

    std::vector<bool> listed(all.samples());
    for (const std::size_t record : records) {
      const std::uint32_t tag = all.members[record].tag;
      if (listed[record] && !omissions.accepts(suspicion::kDuplicates)) {
        shard.omit(omission::kDuplicates, fmt::format("{} lists its record {} again", idx, record));
      } else if ((tag & kNoImage) != 0) {
        shard.omit(omission::kEmpty, fmt::format("its record {} has no image", record));
      } else {
        if (tag != kMalformed) {
          shard.columns[kRecordLabelColumn].note_length(shard.samples(),
                                                        std::max(tag & kCount, 1U));
        }
        shard.members.push_back(all.members[record]);
        shard.labels.push_back(all.labels[record]);
      }
      listed[record] = true;
    }
    if (const auto first = std::ranges::find(listed, false); first != listed.end()) {
      shard.omit(omission::kUnlisted,
                 fmt::format("{} does not list its record {}, and may be out of date; without an "
                             ".idx, all records are read",
                             idx, first - listed.begin()),
                 to_size(std::count(first, listed.end(), false)));
    }
  }

  Value open(const Index& index, std::int64_t sample, std::size_t column) override {
    const Member& member = members(index, sample).front();
    if (member.tag == kMalformed) {
      throw BadData("the record is too short for an image header and the labels that it counts");
    }
    const std::uint32_t count = member.tag & kCount;
    const bool label = column == kRecordLabelColumn;
    const std::uint64_t begin = label ? labels_at(count) : image_at(count);
    const std::uint64_t label_bytes = std::uint64_t{4} * std::max(count, 1U);
    if ((member.tag & kInParts) == 0) {
      const std::uint64_t skipped = framing::kHeaderBytes + begin;
      const std::uint64_t size = label ? label_bytes : member.size - skipped;
      return value_of(index, sample, Member::of(member.offset + skipped, size));
    }
    const Bytes data = joined(index, sample, member);
    if (data.size() < image_at(count)) refuse_changed();
    return Value(data.subspan(begin, label ? label_bytes : data.size() - begin));
  }

  void hint(const Index& index, std::int64_t sample, std::size_t column) override {
    Member member = members(index, sample).front();
    if (column == kRecordLabelColumn) member.size = std::min(member.size, 64U);
    value_of(index, sample, member).prefetch();
  }

 private:
  Bytes joined(const Index& index, std::int64_t sample, const Member& member) {
    if (sample == joined_sample_) return joined_;
    joined_sample_ = -1;
    require_within_limit(member.size);
    ByteReader parts(value_of(index, sample, member).read(parts_));
    framing::read(parts, 0, member.size, joined_);
    joined_sample_ = sample;
    return joined_;
  }

  Buffer parts_;
  std::vector<std::uint8_t> joined_;
  std::int64_t joined_sample_ = -1;
};

}  // namespace

const SourceKind<RecordIO> kinds::kRecordIO{
    .summary = "MXNet's image records.",
    .open = open_as<RecordIOSource>,
};

}  // namespace stoker
