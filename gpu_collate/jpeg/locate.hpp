#pragma once

#include "gpu_collate/jpeg/walk.hpp"

namespace stoker::gpu::jpeg {

/// A thread walks one stretch a last time, and notes where each of its blocks begins. It writes
/// only blocks before `item.mcus`.
///
/// The state at the start of an interval is known, and each thread checks that its stretch ends in
/// the state in which the next one starts. So unless the image is rejected, every block has been
/// noted where a sequential decoder would find it, however the starts were guessed.
struct Locate {
  static constexpr int kThreads = kHeldStretches;
  using Shared = HeldScan;

  static int count(const Item& item) { return count_groups(item); }

  /// For a walk that has ended its interval's last block, in a stretch that is not the last. Its
  /// last symbol may reach into the next stretch.
  STOKER_HOST_DEVICE static bool leaves_a_byte(const Item& item, int stretch, const Walk& walk) {
    const std::uint32_t after = item.offsets[stretch + 2];
    const std::uint32_t bytes = (after & ~kBeginsInterval) - item.offsets[stretch + 1];
    return (after & kBeginsInterval) == 0 || !walk.overran() || walk.end().bit + 8U <= 8 * bytes;
  }

  template <class Team>
  STOKER_HOST_DEVICE static void run(Team& team, Shared& held, const Item& item, int group) {
    const auto mcu_blocks = static_cast<std::uint64_t>(item.mcu_blocks);
    const std::uint64_t needed = static_cast<std::uint64_t>(item.mcus) * mcu_blocks;
    const std::uint64_t interval_blocks =
        static_cast<std::uint64_t>(item.interval_mcus) * mcu_blocks;
    Tally earlier{};
    for (int other = 0; other < group; ++other) earlier = earlier + item.groups[other].tally;
    const auto interval_end = [&](Tally tally) {
      return lesser(needed, tally.intervals * interval_blocks);
    };
    const auto block_at = [&](Tally tally) {
      return ((tally.intervals - 1) * interval_blocks) + tally.blocks;
    };
    if (group > 0 && interval_end(earlier) == needed && block_at(earlier) >= needed) return;

    const int first = (group * kGroupStretches) - kRunUp;
    const bool strict = item.frame.strict != 0;
    const auto stretches = static_cast<int>(item.frame.stretches);
    typename Team::template Own<std::uint32_t> first_bit;
    team.each([&](int thread) { first_bit[thread] = held.load(thread, item, first); });
    team.each([&](int thread) {
      const int number = first + thread;
      if (thread < kRunUp || number >= stretches) return;
      const Stretch stretch = item.stretches[number];
      const Tally before =
          earlier + stretch.before + Tally{held.begins_interval[thread] ? 1U : 0U, 0};
      if (number + 1 == stretches && interval_end(before) < needed) *item.rejected = 1;
      if (block_at(before) >= interval_end(before)) return;

      const auto left = static_cast<std::uint32_t>(interval_end(before) - block_at(before));
      Block* const blocks = item.blocks + block_at(before);
      Walk walk(held, item, thread, stretch.start);
      walk.run(left, [&](std::uint32_t block, std::uint32_t bit, std::uint32_t bits) {
        blocks[block] = {first_bit[thread] + bit, bits};
      });
      bool right = false;
      if (held.begins_interval[thread + 1]) {
        right = walk.blocks() == left && !walk.overran() && !(strict && walk.left_a_byte());
      } else if (walk.blocks() == left) {
        // Then no later stretch of the interval notes a block.
        right = stretch.blocks >= left && !(strict && leaves_a_byte(item, number, walk));
      } else {
        right = stretch.blocks == walk.blocks() && item.stretches[number + 1].start == walk.end();
      }
      if (!right || walk.damaged()) *item.rejected = 1;
    });
  }
};

}  // namespace stoker::gpu::jpeg
