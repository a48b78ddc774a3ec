#pragma once

// Takes a team through deflate blocks, one step at a time. Survey and Expand both go this way, and
// differ in what they do with the symbols.

#include "gpu_collate/png/span.hpp"

namespace stoker::gpu::png {

struct BlockHeader {
  enum class Type : std::uint32_t { stored, fixed, dynamic, invalid };

  Type type;
  bool is_last;
  std::uint32_t end;           ///< The bit after the header.
  std::uint32_t stored_bytes;  ///< Of a stored block.
};

struct BlockMemory {
  SpanMemory span;
  BlockHeader header;
};

/// All threads hold the same copy of this.
template <class Team>
class BlockReader {
 public:
  /// A block begins at the bit `start`.
  STOKER_HOST_DEVICE BlockReader(Team& team, BlockMemory& memory, const Item& item,
                                 std::uint32_t start)
      : team_(team), memory_(memory), item_(item), at_(start) {}

  [[nodiscard]] STOKER_HOST_DEVICE std::uint32_t at() const { return at_; }
  [[nodiscard]] STOKER_HOST_DEVICE std::uint32_t bytes() const { return bytes_; }
  [[nodiscard]] STOKER_HOST_DEVICE bool is_between_blocks() const { return !is_in_block_; }
  [[nodiscard]] STOKER_HOST_DEVICE bool has_ended() const { return is_last_ && !is_in_block_; }

  /// Reads a block's header if one is due, and then a stored block or one span of another. Returns
  /// false, after which nothing may be read, if the bits are not valid or pass the stream's end.
  /// `use` has these, in which `before` counts the bytes since `start`:
  ///
  ///   guess(stretch)                    for Span::settle
  ///   coded(stretch, bit, end, before)  takes the symbols from `bit` to `end` of the span's memory
  ///   stored(thread, bytes, count, before)
  template <class Use>
  STOKER_HOST_DEVICE bool step(const Use& use) {
    if (at_ >= item_.stream_bits()) return false;
    if (!is_in_block_) {
      team_.each([&](int thread) {
        if (thread == 0) memory_.header = read_header();
      });
      const BlockHeader header = memory_.header;
      is_last_ = header.is_last;
      at_ = header.end;
      if (header.type == BlockHeader::Type::stored) return read_stored(header.stored_bytes, use);
      if (header.type == BlockHeader::Type::invalid || at_ >= item_.stream_bits()) return false;
      if (header.type == BlockHeader::Type::fixed) set_fixed_lengths();
      memory_.span.codes.make(team_);
    }
    return read_span(use);
  }

 private:
  STOKER_HOST_DEVICE BlockHeader read_header() {
    BitReader bits(item_.stream, at_);
    BlockHeader header{};
    header.is_last = bits.take(1) != 0;
    header.type = static_cast<BlockHeader::Type>(bits.take(2));
    bool is_valid = true;
    if (header.type == BlockHeader::Type::stored) {
      bits.skip((8 - (bits.at() % 8)) % 8);
      header.stored_bytes = bits.take(16);
      is_valid = (header.stored_bytes ^ bits.take(16)) == 0xffff;
    } else if (header.type == BlockHeader::Type::dynamic) {
      Codes& codes = memory_.span.codes;
      for (std::uint32_t& lengths : codes.lengths) lengths = 0;
      is_valid = read_code_lengths(bits, [&](std::uint32_t symbol, std::uint32_t length) {
        codes.length_of(symbol) = static_cast<std::uint8_t>(length);
      });
    }
    if (!is_valid) header.type = BlockHeader::Type::invalid;
    header.end = bits.at();
    return header;
  }

  /// RFC 1951, 3.2.6.
  STOKER_HOST_DEVICE void set_fixed_lengths() {
    team_.each([&](int thread) {
      const std::uint32_t at = 4 * static_cast<std::uint32_t>(thread);
      if (at >= kLiteralSymbols + kDistanceSymbols) return;
      const std::uint32_t length = at < 144 ? 8 : at < 256 ? 9 : at < 280 ? 7 : at < 288 ? 8 : 5;
      memory_.span.codes.lengths[thread] = length * 0x01010101U;
    });
  }

  template <class Use>
  STOKER_HOST_DEVICE bool read_stored(std::uint32_t count, const Use& use) {
    if (at_ + (8 * count) > item_.stream_bits()) return false;
    const std::uint8_t* const from =
        reinterpret_cast<const std::uint8_t*>(item_.stream) + (at_ / 8);
    team_.each([&](int thread) { use.stored(thread, from, count, bytes_); });
    at_ += 8 * count;
    bytes_ += count;
    return true;
  }

  template <class Use>
  STOKER_HOST_DEVICE bool read_span(const Use& use) {
    const std::uint32_t first = at_ / kStretchBits;
    const auto stretch = [&](int thread) { return first + static_cast<std::uint32_t>(thread); };
    Span<Team> span(team_, memory_.span, item_, first);
    const Tally all =
        span.settle(at_ % kStretchBits, [&](int thread) { return use.guess(stretch(thread)); });
    at_ = (first * kStretchBits) + all.end;
    if ((all.kind & kIsInvalid) != 0 || at_ > item_.stream_bits()) return false;
    span.each_stretch([&](int thread, std::uint32_t start, std::uint32_t before) {
      use.coded(stretch(thread), start, Span<Team>::begin_of(thread + 1), bytes_ + before);
    });
    bytes_ += all.bytes;
    is_in_block_ = !all.has_stopped();
    return true;
  }

  Team& team_;
  BlockMemory& memory_;
  const Item& item_;
  std::uint32_t at_;
  std::uint32_t bytes_ = 0;
  bool is_in_block_ = false;
  bool is_last_ = false;
};

}  // namespace stoker::gpu::png
