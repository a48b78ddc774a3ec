#pragma once

// Nothing in a deflate stream says where its blocks begin. But a dynamic block's header has to meet
// so many conditions that other bits hardly ever do, so a team tries every bit of its segment.
// Link finds out which guesses were right. A wrong or missing one only makes a run longer.

#include "gpu_collate/png/code_lengths.hpp"
#include "gpu_collate/png/item.hpp"

namespace stoker::gpu::png {

struct FindBlocks {
  static constexpr int kThreads = kSegmentStretches;
  static_assert(kThreads <= kSpareCells);

  struct Shared {
    /// For three lengths of 3 bits each, how many 128ths of all codes they take.
    std::uint8_t space[512];

    /// The bits that have passed the quick tests. A segment has about 60.
    std::uint32_t suspects[kThreads];
    int suspect_count;
  };

  STOKER_HOST_DEVICE static int count(const Item& item) { return item.segments(); }

  template <class Team>
  STOKER_HOST_DEVICE static void run(Team& team, Shared& shared, const Item& item, int part) {
    team.each([&](int thread) {
      item.hints[(part * kSegmentStretches) + thread] = 0;
      // Later stages read whole vectors, which may reach into the spare cells.
      if (part == 0) (item.cells + item.needed_bytes)[thread] = 0;
      for (auto at = static_cast<std::uint32_t>(thread); at < 512; at += kThreads) {
        shared.space[at] =
            static_cast<std::uint8_t>(space_of(at % 8) + space_of(at / 8 % 8) + space_of(at / 64));
      }
      if (thread == 0) shared.suspect_count = 0;
    });
    const std::uint32_t start = part == 0 ? 0 : search(team, shared, item, part);
    team.each([&](int thread) {
      if (thread == 0) item.runs[part] = {start, kNone, 0, kNone};
    });
  }

 private:
  /// A bit's number is inverted, so that 0 is none.
  struct Earliest {
    std::uint32_t inverse;

    STOKER_HOST_DEVICE Earliest operator+(const Earliest& other) const {
      return {greater(inverse, other.inverse)};
    }
  };

  STOKER_HOST_DEVICE static std::uint32_t space_of(std::uint32_t length) {
    return (128U >> length) % 128;
  }

  template <class Team>
  STOKER_HOST_DEVICE static std::uint32_t search(Team& team, Shared& shared, const Item& item,
                                                 int part) {
    const std::uint32_t* const stream = item.stream;
    const std::uint32_t first = static_cast<std::uint32_t>(part) * kSegmentWords;
    const std::uint32_t end = lesser(first + kSegmentWords, item.stream_bits() / 32);
    team.each([&](int thread) {
      for (std::uint32_t at = first + static_cast<std::uint32_t>(thread); at < end;
           at += kThreads) {
        sift<Team>(shared, stream, at);
      }
    });
    typename Team::template Own<Earliest> found;
    team.each([&](int thread) {
      found[thread] = {0};
      if (thread >= shared.suspect_count) return;
      BitReader bits(stream, shared.suspects[thread] + 3);
      if (read_code_lengths(bits, [](std::uint32_t /*symbol*/, std::uint32_t /*length*/) {})) {
        found[thread] = {~shared.suspects[thread]};
      }
    });
    return ~team.scan(found).inverse;
  }

  /// Notes the bits of one word that are followed by the right numbers and a complete LengthCode.
  template <class Team>
  STOKER_HOST_DEVICE static void sift(Shared& shared, const std::uint32_t* stream,
                                      std::uint32_t at) {
    const std::uint32_t words[] = {read_only(stream + at), read_only(stream + at + 1),
                                   read_only(stream + at + 2), read_only(stream + at + 3)};
    // Bit n of `ahead(k)` is bit k of a header that would begin at bit n.
    const auto ahead = [&](std::uint32_t k) { return bits_at(words[0], words[1], k); };
    const auto is_30_or_31 = [&](std::uint32_t k) {
      return ahead(k + 1) & ahead(k + 2) & ahead(k + 3) & ahead(k + 4);
    };
    // The block is dynamic and not the last, and has no more symbols than there are. Its LengthCode
    // lists 12 symbols or more, because a complete code for distances has one of 4 bits or fewer.
    std::uint32_t left =
        ~ahead(0) & ~ahead(1) & ahead(2) & ~is_30_or_31(3) & ~is_30_or_31(8) & ahead(16);

    const std::uint32_t lengths[] = {ahead(17), bits_at(words[1], words[2], 17),
                                     bits_at(words[2], words[3], 17)};
    while (left != 0) {
      const std::uint32_t bit = highest_one(left);
      left ^= 1U << bit;
      const std::uint32_t listed = 4 + (bits_at(ahead(13), words[1] >> 13U, bit) % 16);
      const std::uint32_t low = bits_at(lengths[0], lengths[1], bit);
      const std::uint32_t high = low_bits(bits_at(lengths[1], lengths[2], bit), (3 * listed) - 32);
      std::uint32_t space = 0;
      STOKER_UNROLL
      for (std::uint32_t k = 0; k < 57; k += 9) {
        space += shared.space[(k < 32 ? bits_at(low, high, k) : high >> (k - 32)) % 512];
      }
      if (space != 128) continue;
      const int place = Team::claim(shared.suspect_count);
      if (place < kThreads) shared.suspects[place] = (32 * at) + bit;
    }
  }
};

}  // namespace stoker::gpu::png
