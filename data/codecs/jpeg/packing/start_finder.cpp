#include "data/codecs/jpeg/packing/start_finder.hpp"

#include <algorithm>

#include "base/tensor/shape.hpp"

namespace stoker {
namespace {

/// The GPU takes a round for each stretch that does not synchronise. Fewer than this many in a row
/// cost it no more than an ordinary photo's worst place does.
constexpr std::size_t kLongRun = 24;

/// A skim begins on a guess this many stretches early. That is more than the GPU allows itself,
/// because a start that is given wrongly gets the image rejected.
constexpr std::size_t kSkimRunUp = 48;

constexpr std::size_t kLongestPeriod = 128;
static_assert(kLongestPeriod + 4 <= kScanPadding);

/// With this many bits to a block on average, most blocks have no end code.
constexpr std::size_t kFullBlockBits = 384;

/// With this few, most have nothing but a DC value, as in a gradient, which nearly repeats.
constexpr std::size_t kEmptyBlockBits = 5;

}  // namespace

bool StartFinder::repeats(std::size_t stretch) const {
  const std::uint8_t* const here = scan_ + offset(stretch);
  std::uint8_t found = 0;
  // Without branches, so that it is vectorised.
  for (std::size_t lag = 1; lag <= kLongestPeriod; ++lag) {
    const auto same = [&](std::size_t at) { return here[lag + at] == here[at] ? 1U : 0U; };
    found |= static_cast<std::uint8_t>(same(0) & same(1) & same(2) & same(3));
  }
  return found != 0;
}

// A single stretch of other data, such as that of a thin line, seldom synchronises a wrong guess.
std::size_t StartFinder::last_repeating(std::size_t stretch, std::ptrdiff_t step) const {
  std::size_t last = stretch;
  for (int misses = 0; misses < 3 && stretch > reached_ && !begins_interval(stretch);) {
    stretch += static_cast<std::size_t>(step);
    misses = repeats(stretch) ? 0 : misses + 1;
    if (misses == 0) last = stretch;
  }
  return last;
}

bool StartFinder::often_repeats(std::size_t begin, std::size_t end) const {
  std::size_t count = 0;
  for (std::size_t stretch = begin; stretch < end; ++stretch) count += repeats(stretch) ? 1U : 0U;
  return 3 * count > end - begin;
}

bool StartFinder::find(const JpegFrame& frame, const JpegTables& tables, const std::uint8_t* scan,
                       std::span<const std::uint32_t> offsets, std::span<GivenStart> starts) {
  tables_ = &tables;
  scan_ = scan;
  offsets_ = offsets;
  starts_ = starts;
  luma_blocks_ = static_cast<unsigned>(frame.luma.width * frame.luma.height);
  const unsigned mcu_blocks = luma_blocks_ + static_cast<unsigned>(frame.components) - 1;
  period_ = frame.shares_tables != 0 ? 1 : mcu_blocks;
  has_begun_ = false;
  reached_ = 0;

  const std::size_t blocks =
      to_size(frame.mcus().width) * to_size(frame.mcus().height) * mcu_blocks;
  const std::size_t bits = std::size_t{8} * frame.scan_bytes;
  if ((bits >= kFullBlockBits * blocks || bits <= kEmptyBlockBits * blocks) &&
      starts.size() > kLongRun) {
    give_starts(0, starts.size());
    return true;
  }
  for (std::size_t at = kLongRun / 2; at < starts.size(); at += kLongRun / 2) {
    if (!repeats(at)) continue;
    const std::size_t begin = last_repeating(at, -1);
    at = last_repeating(at, 1);
    if (at - begin >= kLongRun) give_starts(begin, std::min(at + 1, starts.size()));
  }
  return has_begun_;
}

void StartFinder::give_starts(std::size_t begin, std::size_t end) {
  if (!has_begun_) {
    has_begun_ = true;
    std::ranges::fill(starts_, GivenStart{});
    for (int chroma = 0; chroma < 2; ++chroma) {
      for (int ac = 0; ac < 2; ++ac) codes_[chroma][ac].set(tables_->huffman[chroma][ac]);
    }
  }
  bool guessing = begin > reached_ + kSkimRunUp && !often_repeats(begin - kSkimRunUp, begin);
  if (guessing) {
    reached_ = begin - kSkimRunUp;
    place_ = {std::uint64_t{8} * offset(reached_)};
  }
  for (; reached_ < end; ++reached_) {
    const std::uint64_t first = std::uint64_t{8} * offset(reached_);
    if (begins_interval(reached_)) place_ = {first};
    guessing = guessing && reached_ < begin && !begins_interval(reached_);
    if (!guessing) {
      starts_[reached_] = GivenStart::of(static_cast<unsigned>(place_.bit - first),
                                         place_.coefficient, place_.block);
    }
    pass_stretch(place_, std::uint64_t{8} * offset(reached_ + 1));
  }
}

// As the GPU does, it takes a bad code for one bit that ends the block.
void StartFinder::pass_block(Place& place, std::uint64_t end) const {
  const auto& [dc, ac] = codes_[place.block < luma_blocks_ ? 0 : 1];
  std::uint64_t bit = place.bit;
  unsigned coefficient = place.coefficient;
  if (coefficient == 0) {
    bit += std::max<unsigned>(dc.find(peek_bits(scan_, bit)).bits, 1);
    coefficient = 1;
  }
  for (std::uint64_t next = peek_bits(scan_, bit); coefficient < 64 && bit < end;) {
    const CodeLookup::Code code = ac.find(next);
    unsigned bits = code.bits;
    coefficient += code.zeros + 1U;
    if (code.zeros == CodeLookup::kNoValue) {
      bits = std::max<unsigned>(code.length, 1);
      if (code.is_sixteen_zeros()) coefficient -= 64 - 16;
    }
    next = peek_bits(scan_, bit) << bits;
    bit += bits;
  }
  place = coefficient < 64 ? Place{bit, coefficient, place.block}
                           : Place{bit, 0, place.block + 1 == period_ ? 0 : place.block + 1};
}

// Goes to the first code that begins at or after `end`.
void StartFinder::pass_stretch(Place& place, std::uint64_t end) const {
  while (place.bit < end) {
    const Place start = place;
    do {
      pass_block(place, end);
    } while (place.block != 0 && place.bit < end);
    const std::uint64_t length = place.bit - start.bit;
    if (start.block != 0 || start.coefficient != 0 || length > kPeekedBits) continue;
    // That was a whole MCU, and a short one. Any that have the same bits need no look-ups.
    const std::uint64_t pattern = peek_bits(scan_, start.bit);
    while (place.bit + length <= end &&
           (peek_bits(scan_, place.bit) ^ pattern) >> (64 - length) == 0) {
      place.bit += length;
    }
  }
}

}  // namespace stoker
