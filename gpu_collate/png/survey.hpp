#pragma once

// Where a run's bytes go depends on all the runs before it. So each is first read without writing
// anything, and then the runs are joined up from the start of the stream.

#include "gpu_collate/png/block_reader.hpp"

namespace stoker::gpu::png {

/// A team reads blocks from its segment's start, until one ends exactly where a later run starts.
struct Survey {
  static constexpr int kThreads = kSegmentStretches;
  using Shared = BlockMemory;

  STOKER_HOST_DEVICE static int count(const Item& item) { return item.segments(); }

  template <class Team>
  STOKER_HOST_DEVICE static void run(Team& team, Shared& shared, const Item& item, int part) {
    Run& own = item.runs[part];
    if (own.start == kNone) return;
    BlockReader<Team> reader(team, shared, item, own.start);
    const std::uint32_t next = follow(reader, item, static_cast<std::uint32_t>(part));
    team.each([&](int thread) {
      if (thread != 0) return;
      own.next = next;
      own.bytes = reader.bytes();
    });
  }

 private:
  // A step takes about as long for a tiny block as for a whole span. These limits bound the time
  // that a run takes, and the number of teams that read any one part of the stream.
  static constexpr std::uint32_t kMostSteps = 1024;
  static constexpr std::uint32_t kMostStepsInSegment = 64;
  static constexpr int kMostStartsPassed = 3;
  static_assert(kMostSteps * (kSegmentBits - kStretchBits) > 8 * kMostPngStreamBytes);

  struct KeepHints {
    std::uint8_t* hints;

    STOKER_HOST_DEVICE static std::uint32_t guess(std::uint32_t /*stretch*/) { return 0; }
    STOKER_HOST_DEVICE static void stored(int /*thread*/, const std::uint8_t* /*from*/,
                                          std::uint32_t /*count*/, std::uint32_t /*before*/) {}

    STOKER_HOST_DEVICE void coded(std::uint32_t stretch, std::uint32_t start, std::uint32_t end,
                                  std::uint32_t /*before*/) const {
      // A span's first stretch needs no hint, and may hold the end of the block before.
      if (end != kStretchBits) hints[stretch] = static_cast<std::uint8_t>(start % kStretchBits);
    }
  };

  /// Returns the run's `next`.
  template <class Team>
  STOKER_HOST_DEVICE static std::uint32_t follow(BlockReader<Team>& reader, const Item& item,
                                                 std::uint32_t first) {
    const KeepHints use{item.hints};
    std::uint32_t passed = first + 1;
    int starts_passed = 0;
    for (std::uint32_t steps = 1; steps <= kMostSteps; ++steps) {
      if (!reader.step(use) || reader.bytes() > item.filtered_bytes) break;
      if (reader.has_ended()) {
        return parts(reader.at(), 8U) == item.frame.stream_bytes ? Run::kLast : kNone;
      }
      if (reader.at() == item.stream_bits()) break;
      const std::uint32_t segment = reader.at() / kSegmentBits;
      if (reader.is_between_blocks() && item.runs[segment].start == reader.at()) return segment;
      for (; passed < segment; ++passed) starts_passed += item.runs[passed].start == kNone ? 0 : 1;
      if (starts_passed > kMostStartsPassed) break;
      if (steps >= kMostStepsInSegment * (segment - first + 1)) break;
    }
    return kNone;
  }
};

/// One thread follows the runs from the first, whose start is certain. Each leads to a later one.
struct Link {
  static constexpr int kThreads = 32;
  struct Shared {};

  STOKER_HOST_DEVICE static int count(const Item& /*item*/) { return 1; }

  template <class Team>
  STOKER_HOST_DEVICE static void run(Team& team, Shared& /*shared*/, const Item& item,
                                     int /*part*/) {
    team.each([&](int thread) {
      if (thread != 0) return;
      std::uint32_t offset = 0;
      std::uint32_t segment = 0;
      while (segment < Run::kLast && offset <= item.filtered_bytes) {
        const Run found = item.runs[segment];
        item.runs[segment].offset = offset;
        offset += found.bytes;
        segment = found.next;
      }
      if (segment != Run::kLast || offset != item.filtered_bytes) *item.rejected = 1;
    });
  }
};

}  // namespace stoker::gpu::png
