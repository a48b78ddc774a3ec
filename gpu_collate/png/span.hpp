#pragma once

// A span is a segment's worth of stretches, from anywhere in a block. This finds where the first
// symbol of each stretch begins, and how many bytes come before it.
//
// Each thread walks its stretch from a guess, and then again from where the stretch before it was
// left, until no start changes. Huffman codes synchronise, so a photo takes three or four rounds.
// Bits that repeat, as those of a mask do, may never synchronise. So after a few rounds each thread
// works out where it would leave its stretch from every possible start, which settles them all.

#include "gpu_collate/png/codes.hpp"

namespace stoker::gpu::png {

/// What a walk through some neighbouring stretches meets, up to the first symbol that stops it.
struct Tally {
  /// For `kind`, if one of them was walked from another bit than where the one before was left.
  static constexpr std::uint32_t kUnsettled = 1;

  std::uint32_t bytes;
  std::uint32_t end;   ///< The bit after the last symbol.
  std::uint32_t kind;  ///< Of the symbol that stopped it, or 0.

  [[nodiscard]] STOKER_HOST_DEVICE bool has_stopped() const { return (kind & kStops) != 0; }

  STOKER_HOST_DEVICE Tally operator+(const Tally& later) const {
    if (has_stopped()) return *this;
    return {bytes + later.bytes, later.end, kind | later.kind};
  }
};

/// What a team that inflates keeps in shared memory. Bits are numbered from the span's first.
struct SpanMemory {
  /// A symbol may begin at the span's last bit, and BitReader loads two words past its end.
  static constexpr std::uint32_t kWords = kSegmentWords + 4;

  Codes codes;
  std::uint32_t words[kWords];
  std::uint32_t exits[kSegmentStretches];  ///< The first symbol after each stretch.

  /// For each start in a stretch, the start that it leads to in the next.
  std::uint8_t leads_to[kMostSymbolBits][kSegmentStretches];
};

/// One thread's part of a span.
struct Stretch {
  std::uint32_t start;
  std::uint32_t better_start;
  Tally tally;
};

template <class Team>
class Span {
 public:
  /// `first` is the number of the span's first stretch in the stream.
  STOKER_HOST_DEVICE Span(Team& team, SpanMemory& memory, const Item& item, std::uint32_t first)
      : team_(team),
        memory_(memory),
        stream_(item.stream + (first * kStretchWords)),
        bits_(item.stream_bits() - (first * kStretchBits)) {}

  STOKER_HOST_DEVICE static std::uint32_t begin_of(int thread) {
    return static_cast<std::uint32_t>(thread) * kStretchBits;
  }

  /// Settles the starts, given a true one in the first stretch. For each other stretch in the
  /// stream, `guess(thread)` is under kMostSymbolBits. Returns the tally of them all.
  template <class Guess>
  STOKER_HOST_DEVICE Tally settle(std::uint32_t start, const Guess& guess) {
    load();
    team_.each([&](int thread) {
      const std::uint32_t begin = begin_of(thread);
      walk(thread, thread == 0 ? start : begin + (begin < bits_ ? guess(thread) : 0));
    });
    for (int round = 1;; ++round) {
      team_.each([&](int thread) {
        Stretch& own = stretches_[thread];
        own.better_start = thread == 0 ? start : memory_.exits[thread - 1];
        before_[thread] = own.tally;
        if (own.better_start != own.start) before_[thread].kind |= Tally::kUnsettled;
      });
      const Tally all = team_.scan(before_);
      if ((all.kind & Tally::kUnsettled) == 0) return all;
      if (round == kMostRounds) try_every_start();
      team_.each([&](int thread) {
        const Stretch& own = stretches_[thread];
        if (own.better_start != own.start) walk(thread, own.better_start);
      });
    }
  }

  /// After `settle`, calls `work(thread, its start, the bytes before that)` for each stretch that
  /// has symbols of the block.
  template <class Work>
  STOKER_HOST_DEVICE void each_stretch(const Work& work) {
    team_.each([&](int thread) {
      if (before_[thread].has_stopped() || begin_of(thread) >= bits_) return;
      work(thread, stretches_[thread].start, before_[thread].bytes);
    });
  }

 private:
  /// Trying every start costs about as much as this many rounds.
  static constexpr int kMostRounds = 6;

  STOKER_HOST_DEVICE void load() {
    const std::uint32_t words = parts(bits_, 32U);
    team_.each([&](int thread) {
      STOKER_UNROLL
      for (std::uint32_t first = 0; first < SpanMemory::kWords; first += kSegmentStretches) {
        const std::uint32_t at = first + static_cast<std::uint32_t>(thread);
        if (at < SpanMemory::kWords) memory_.words[at] = at < words ? read_only(stream_ + at) : 0;
      }
    });
  }

  /// It goes on past a symbol that stops the block, since a wrong guess may have made that up.
  STOKER_HOST_DEVICE void walk(int thread, std::uint32_t start) {
    const std::uint32_t end = begin_of(thread + 1);
    Tally tally{0, end, kIsInvalid};
    std::uint32_t exit = end;
    if (begin_of(thread) < bits_) {
      tally.kind = 0;
      std::uint32_t bytes = 0;
      BitReader bits(memory_.words, start);
      while (bits.at() < end) {
        const Symbol symbol = memory_.codes.read(bits);
        if ((symbol.kind & kStops) != 0 && tally.kind == 0) {
          tally = {bytes, bits.at(), symbol.kind & kStops};
        }
        bytes += symbol.bytes;
      }
      exit = bits.at();
      if (tally.kind == 0) tally = {bytes, exit, 0};
    }
    stretches_[thread].start = start;
    stretches_[thread].tally = tally;
    memory_.exits[thread] = exit;
  }

  /// Goes through a stretch backwards: a bit leads where the bit after its symbol does. Only the
  /// last kMostSymbolBits answers are needed, so they take turns in the same places.
  STOKER_HOST_DEVICE void trace(int thread) {
    std::uint32_t place = kStretchBits % kMostSymbolBits;
    for (std::uint32_t bit = kStretchBits; bit-- > 0;) {
      place = (place == 0 ? kMostSymbolBits : place) - 1;
      BitReader bits(memory_.words, begin_of(thread) + bit);
      memory_.codes.read(bits);
      const std::uint32_t next = bits.at() - begin_of(thread);
      const std::uint32_t later = place + next - bit;
      memory_.leads_to[place][thread] =
          next >= kStretchBits
              ? static_cast<std::uint8_t>(next - kStretchBits)
              : memory_.leads_to[later < kMostSymbolBits ? later : later - kMostSymbolBits][thread];
    }
  }

  STOKER_HOST_DEVICE void try_every_start() {
    const auto used =
        static_cast<int>(lesser<std::uint32_t>(parts(bits_, kStretchBits), kSegmentStretches));
    team_.each([&](int thread) {
      if (thread < used) trace(thread);
    });
    team_.each([&](int thread) {
      if (thread != 0) return;
      std::uint32_t start = memory_.exits[0] - kStretchBits;
      for (int stretch = 1; stretch < used; ++stretch) {
        start = memory_.leads_to[start][stretch];
        memory_.exits[stretch] = begin_of(stretch + 1) + start;
      }
    });
    team_.each([&](int thread) {
      if (thread != 0) stretches_[thread].better_start = memory_.exits[thread - 1];
    });
  }

  Team& team_;
  SpanMemory& memory_;
  const std::uint32_t* stream_;
  std::uint32_t bits_;  ///< Up to the end of the stream.
  // NOLINTBEGIN(readability-redundant-typename): nvcc compiles this as C++17.
  typename Team::template Own<Stretch> stretches_;
  typename Team::template Own<Tally> before_;
  // NOLINTEND(readability-redundant-typename)
};

}  // namespace stoker::gpu::png
