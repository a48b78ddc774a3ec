#include "data/codecs/jpeg/packing/dc_decoder.hpp"

#include <cstring>

#include "base/tensor/shape.hpp"

namespace stoker {
namespace {

/// The difference whose code begins `bits`. One that begins with 0 is negative, in ones'
/// complement.
std::int64_t dc_difference(CodeLookup::Code code, std::uint64_t bits) {
  bits <<= code.length;
  const std::uint64_t negative = (bits >> 63U) - 1;
  return static_cast<std::int64_t>((leading_bits(bits ^ negative, code.symbol) ^ negative) -
                                   negative);
}

}  // namespace

void DcDecoder::begin(const JpegPicture& picture) {
  picture_ = picture;
  for (int c = 0; c < picture.components; ++c) {
    const Extent each = c == 0 ? picture.luma : Extent{1, 1};
    Plane& plane = planes_.at(to_size(c));
    plane.pitch = std::ptrdiff_t{picture.mcus().width} * each.width;
    const std::size_t bytes =
        to_size(plane.pitch * picture.mcus().height * each.height) * sizeof(std::int16_t);
    plane.values = reinterpret_cast<std::int16_t*>(plane.memory.take(bytes).data());
    std::memset(plane.values, 0, bytes);
  }
}

void DcDecoder::list_members(const ScanHeader& header) {
  members_.clear();
  for (std::size_t part = 0; part < header.count; ++part) {
    const int component = header.parts.at(part).component;
    const Extent each = component == 0 && header.count > 1 ? picture_.luma : Extent{1, 1};
    const Plane& plane = planes_.at(to_size(component));
    for (int y = 0; y < each.height; ++y) {
      for (int x = 0; x < each.width; ++x) {
        members_.push_back(
            {part, plane.values + (y * plane.pitch) + x, each.width, each.height * plane.pitch});
      }
    }
  }
}

bool DcDecoder::decode(const CodedScan& scan) {
  const ScanHeader& header = *scan.header;
  list_members(header);
  if (header.refines) return decode_intervals<true>(scan);
  for (std::size_t part = 0; part < header.count; ++part) {
    codes_.at(part).set(header.parts.at(part).table);
  }
  return decode_intervals<false>(scan);
}

template <bool Refines>
bool DcDecoder::decode_intervals(const CodedScan& scan) const {
  const Extent mcus = scan.header->mcus(picture_);
  const unsigned shift = scan.header->shift;
  std::ptrdiff_t x = 0;
  std::ptrdiff_t y = 0;
  for (std::size_t interval = 0; y < mcus.height; ++interval) {
    std::uint64_t bit = scan.first_bit(interval);
    std::uint64_t next = peek_bits(scan.data, bit);
    const std::uint64_t end = scan.first_bit(interval + 1);
    std::array<std::int64_t, 3> sums{};
    std::size_t left = scan.header->restart_interval;  // From 0 it wraps, and so never runs out.
    do {
      for (const Member& member : members_) {
        std::int16_t& value = member.first[(y * member.down) + (x * member.across)];
        const std::uint64_t bits = peek_bits(scan.data, bit);
        if constexpr (Refines) {
          value = static_cast<std::int16_t>(value | static_cast<int>(bits >> 63U << shift));
          ++bit;
        } else {
          const CodeLookup::Code code = codes_[member.part].find(next);
          const std::int64_t sum = sums[member.part] += dc_difference(code, bits);
          value = static_cast<std::int16_t>(sum << shift);
          if (code.length == 0 || value != sum << shift) return false;
          next = bits << code.bits;
          bit += code.bits;
        }
      }
      if (++x == mcus.width) {
        x = 0;
        ++y;
      }
    } while (--left != 0 && y < mcus.height && bit <= end);
    if (!scan.may_end(interval, bit)) return false;
  }
  return true;
}

void DcDecoder::copy_needed(int component, std::uint8_t* out) const {
  const Plane& plane = planes_.at(to_size(component));
  const Rect needed = picture_.needed_blocks(component);
  const std::size_t row_bytes = to_size(needed.x.size()) * sizeof(std::int16_t);
  for (int y = needed.y.begin; y < needed.y.end; ++y, out += row_bytes) {
    std::memcpy(out, plane.values + (y * plane.pitch) + needed.x.begin, row_bytes);
  }
}

}  // namespace stoker
