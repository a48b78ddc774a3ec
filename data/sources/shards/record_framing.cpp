#include "data/sources/shards/record_framing.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"

namespace stoker::record_framing {
namespace {

constexpr std::uint32_t kWhole = 0;
constexpr std::uint32_t kFirst = 1;
constexpr std::uint32_t kMiddle = 2;
constexpr std::uint32_t kLast = 3;
constexpr unsigned kLengthBits = 29;

std::uint32_t kind_in(Bytes header) { return load<std::uint32_t>(header, 4) >> kLengthBits; }

}  // namespace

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

std::uint64_t find_start(ByteReader& reader, std::uint64_t offset, std::uint64_t end) {
  for (; offset < end && reader.holds(offset, kHeaderBytes); offset += 4) {
    const Bytes header = reader.at(offset, kHeaderBytes);
    if (load<std::uint32_t>(header) == kMagic && kind_in(header) <= kFirst) return offset;
  }
  return end;
}

}  // namespace stoker::record_framing
