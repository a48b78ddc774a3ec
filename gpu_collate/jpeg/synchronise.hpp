#pragma once

// A Huffman decoder that starts at a wrong place soon synchronises with the right one (Klein and
// Wiseman, 2003; for JPEG on a GPU, Weissenberger and Schmidt, 2021). So every stretch is walked
// from a guess, and then again from where the one before it ended, until no start changes.
// Where that would take too many rounds, a worker has given the starts, and they never change.

#include "gpu_collate/jpeg/walk.hpp"

namespace stoker::gpu::jpeg {

/// A team synchronises one group. In each round a thread walks one stretch whose start has changed.
/// A group that has not synchronised after kMostRounds is left as it is, for Locate to reject.
struct Synchronise {
  static constexpr int kThreads = kHeldStretches;
  static constexpr int kMostRounds = 128;

  struct Shared {
    HeldScan scan;
    State start[kThreads];
    State end[kThreads];
    std::uint16_t blocks[kThreads];
    std::uint16_t to_walk[kThreads];
    int changed[kMostRounds];
  };

  static int count(const Item& item) { return count_groups(item); }

  template <class Team>
  STOKER_HOST_DEVICE static void run(Team& team, Shared& shared, const Item& item, int group) {
    settle(team, shared, item, group, [](int /*stretch*/) { return State{}; }, 0);
    team.each([&](int thread) {
      if (thread == 0) item.groups[group].end = shared.end[kThreads - 1];
    });
  }

  /// Walks the held stretches from `skipped` on, starting each at `guess(its number in the scan)`.
  template <class Team, class Guess>
  STOKER_HOST_DEVICE static void settle(Team& team, Shared& shared, const Item& item, int group,
                                        const Guess& guess, int skipped) {
    const int first = (group * kGroupStretches) - kRunUp;
    const Interval live{greater(skipped, -first),
                        lesser(int{kThreads}, static_cast<int>(item.frame.stretches) - first)};
    typename Team::template Own<GivenStart> given;
    team.each([&](int thread) {
      shared.scan.load(thread, item, first);
      const GivenStart start = given[thread] =
          live.contains(thread) ? item.given_start(first + thread) : GivenStart{};
      shared.start[thread] = live.contains(thread) && !start.exists()
                                 ? guess(first + thread)
                                 : State{start.bit(), start.coefficient(), start.block()};
      shared.end[thread] = {};
      shared.to_walk[thread] = static_cast<std::uint16_t>(live.begin + thread);
      if (thread < kMostRounds) shared.changed[thread] = 0;
    });

    for (int round = 0, count = live.size(); count > 0 && round < kMostRounds; ++round) {
      team.each([&](int thread) {
        // The last rounds have work for one warp only. Rotating which warp that is spreads
        // neighbouring teams over the multiprocessor's schedulers.
        const int turn = (thread + (32 * group)) % kThreads;
        if (turn >= count) return;
        const int stretch = shared.to_walk[turn];
        Walk walk(shared.scan, item, stretch, shared.start[stretch]);
        walk.run(Walk::kAllBlocks, [](std::uint32_t, std::uint32_t, std::uint32_t) {});
        shared.end[stretch] = walk.end();
        shared.blocks[stretch] = static_cast<std::uint16_t>(walk.blocks());
      });
      team.each([&](int thread) {
        if (thread <= live.begin || thread >= live.end || shared.scan.begins_interval[thread] ||
            given[thread].exists() || shared.start[thread] == shared.end[thread - 1]) {
          return;
        }
        shared.start[thread] = shared.end[thread - 1];
        shared.to_walk[Team::claim(shared.changed[round])] = static_cast<std::uint16_t>(thread);
      });
      count = shared.changed[round];
    }

    const Interval own{kRunUp, live.end};
    typename Team::template Own<Tally> before;
    team.each([&](int thread) {
      before[thread] = own.contains(thread) ? Tally{shared.scan.begins_interval[thread] ? 1U : 0U,
                                                    shared.blocks[thread]}
                                            : Tally{};
    });
    const Tally all = team.scan(before);
    team.each([&](int thread) {
      if (thread == 0) item.groups[group].tally = all;
      if (!own.contains(thread)) return;
      item.stretches[first + thread] = {shared.start[thread], shared.blocks[thread],
                                        before[thread]};
    });
  }
};

/// Synchronises a group again if its run-up (see kRunUp) ended in another state than the group
/// before it did, which is rare.
struct Mend {
  static constexpr int kThreads = Synchronise::kThreads;
  using Shared = Synchronise::Shared;

  static int count(const Item& item) { return count_groups(item) - 1; }

  template <class Team>
  STOKER_HOST_DEVICE static void run(Team& team, Shared& shared, const Item& item, int seam) {
    const int first = (seam + 1) * kGroupStretches;
    const State start = item.groups[seam].end;
    if ((item.offsets[first] & kBeginsInterval) != 0 || item.stretches[first].start == start ||
        item.given_start(first).exists()) {
      return;
    }
    const auto guess = [&](int stretch) {
      return stretch == first ? start : item.stretches[stretch].start;
    };
    Synchronise::settle(team, shared, item, seam + 1, guess, kRunUp);
  }
};

}  // namespace stoker::gpu::jpeg
