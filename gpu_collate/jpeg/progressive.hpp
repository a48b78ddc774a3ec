#pragma once

// The decoder of progressive JPEG. A worker has marked where each block begins in each scan, so one
// stage can take a block through all its scans. Colour then makes the pixels.
//
// The host has checked the frame, and sized all the memory by it. Whatever else comes from the
// worker is not trusted: it can make a wrong picture, but no access outside that memory.

#include "gpu_collate/jpeg/huffman.hpp"
#include "gpu_collate/jpeg/idct.hpp"
#include "gpu_collate/jpeg/output.hpp"
#include "gpu_collate/jpeg/progressive_block.hpp"
#include "pipeline/pixels/jpeg_progression.hpp"

namespace stoker::gpu::jpeg {

struct ProgressiveItem : Output {
  /// The parts of the packed image that belong to one component.
  struct Component {
    const AcScan* scans = nullptr;
    const BlockMark* marks = nullptr;
    const std::int16_t* dc = nullptr;
  };

  ProgressiveFrame frame;
  const std::uint16_t* quant = nullptr;
  const std::uint32_t* coded = nullptr;
  Component components[3];
};

/// A thread decodes one block of a plane into shared memory, and transforms it; no coefficient
/// reaches global memory. It reads at most 63 codes in each of at most kMostAcScans scans. A team's
/// blocks are all of one component.
struct TransformScans {
  static constexpr int kThreads = 128;

  /// The team makes this many scans' tables at once, which is usually all of a component's.
  static constexpr int kHeldScans = 4;

  struct Shared {
    ShortCodeTable tables[kHeldScans];
    int quant[64];
    CoefficientPair coefficients[32][kThreads];  ///< In zigzag order. A thread's are in one bank.
  };

  static int count(const ProgressiveItem& item) { return count_plane_teams<kThreads>(item); }

  template <class Team>
  STOKER_HOST_DEVICE static void make_tables(Team& team, Shared& shared, const AcScan* scans,
                                             int count) {
    team.each([&](int thread) {
      if (thread < count) shared.tables[thread].book.set_lengths(scans[thread].table);
      for (int at = thread; at < 256 * count; at += kThreads) {
        shared.tables[at / 256].book.symbols[at % 256] = scans[at / 256].table.symbols[at % 256];
      }
    });
    team.each([&](int thread) {
      for (int held = 0; held < count; ++held) shared.tables[held].fill<kThreads>(thread);
    });
  }

  /// Returns whether all values were in bounds.
  STOKER_HOST_DEVICE static bool transform(const Shared& shared, int thread, const Plane& plane,
                                           int number) {
    CoefficientCheck check;
    int values[64];
    STOKER_UNROLL
    for (int at = 0; at < 64; ++at) {
      const int place = zigzag(at / 8, at % 8);
      values[at] = shared.coefficients[place / 2][thread].values[place % 2] * shared.quant[at];
      check.add(values[at]);
    }
    const int across = plane.blocks.x.size();
    std::uint8_t* const out = plane.at(8 * (plane.blocks.x.begin + (number % across)),
                                       8 * (plane.blocks.y.begin + (number / across)));
    return inverse_dct(values, out, std::ptrdiff_t{8} * across) && check.holds();
  }

  template <class Team>
  STOKER_HOST_DEVICE static void run(Team& team, Shared& shared, const ProgressiveItem& item,
                                     int part) {
    const int component = find_plane<kThreads>(item, part);
    const ProgressiveItem::Component& given = item.components[component];
    const int blocks = item.planes[component].count();
    const int first = part * kThreads;

    typename Team::template Own<std::uint64_t> nonzero;
    team.each([&](int thread) {
      nonzero[thread] = 0;
      STOKER_UNROLL
      for (auto& pairs : shared.coefficients) pairs[thread] = {};
      if (first + thread < blocks)
        shared.coefficients[0][thread].values[0] = given.dc[first + thread];
      if (thread < 64) shared.quant[thread] = item.quant[(64 * component) + thread];
    });
    for (int done = 0; done < item.frame.scans[component]; done += kHeldScans) {
      const int count = lesser(item.frame.scans[component] - done, int{kHeldScans});
      make_tables(team, shared, given.scans + done, count);
      team.each([&](int thread) {
        if (first + thread >= blocks) return;
        ProgressiveBlock<kThreads> block(&shared.coefficients[0][thread], nonzero[thread]);
        for (int held = 0; held < count; ++held) {
          const BlockMark mark =
              given.marks[(std::ptrdiff_t{done + held} * blocks) + first + thread];
          block.read(given.scans[done + held], shared.tables[held], item.coded,
                     lesser(mark / 2, 8 * item.frame.coded_bytes), (mark & kHasCodes) != 0);
        }
        nonzero[thread] = block.nonzero();
      });
    }
    team.each([&](int thread) {
      if (first + thread >= blocks) return;
      if (!transform(shared, thread, item.planes[component], first + thread)) *item.rejected = 1;
    });
  }
};

}  // namespace stoker::gpu::jpeg
