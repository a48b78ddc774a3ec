#pragma once

#include "gpu_collate/jpeg/item.hpp"

namespace stoker::gpu::jpeg {

/// A team makes the tables of luma or of chroma, and a thread fills every kThreads-th entry.
struct MakeCodes {
  static constexpr int kThreads = 256;

  struct Shared {
    CodeTable tables[2];
  };

  static int count(const Item& /*item*/) { return 2; }

  /// The bits that lead to a table entry: the highest `known` of `bits`.
  struct Prefix {
    std::uint32_t bits;
    std::uint32_t known;
  };

  STOKER_HOST_DEVICE static Prefix prefix_of(std::uint32_t entry) {
    if (entry < kCoarseEntries) return {entry << (32 - kCoarseBits), kCoarseBits};
    return {(entry - kCoarseEntries + kFineSkipped) << (32 - kFineBits), kFineBits};
  }

  STOKER_HOST_DEVICE static std::uint32_t steps_of(Code first, bool is_dc, Prefix prefix,
                                                   const CodeTable& ac) {
    if (!first.exists()) return 0;
    const std::uint32_t one = step_of(first, is_dc);
    std::uint32_t all = one;
    // The coefficients must stay under 64, so that their sum with a block's cannot look like its
    // end.
    while (all < 48 * kCoefficient && all % kCoefficient < prefix.known) {
      const std::uint32_t used = all % kCoefficient;
      const Code next{ac.entries[entry_of(prefix.bits << used)]};
      if (!next.exists() || used + next.length() > prefix.known) break;
      all += step_of(next, /*is_dc=*/false);
    }
    return all | one << 8U;
  }

  template <class Team>
  STOKER_HOST_DEVICE static void run(Team& team, Shared& shared, const Item& item, int chroma) {
    const auto& given = item.tables->huffman[chroma];
    team.each([&](int thread) {
      static_assert(kThreads == sizeof(HuffmanTable::symbols));
      for (int ac = 0; ac < 2; ++ac)
        shared.tables[ac].book.symbols[thread] = given[ac].symbols[thread];
      if (thread < 2) shared.tables[thread].book.set_lengths(given[thread]);
    });
    team.each([&](int thread) {
      for (CodeTable& table : shared.tables) {
        for (auto entry = static_cast<std::uint32_t>(thread); entry < kEntries; entry += kThreads) {
          const Prefix prefix = prefix_of(entry);
          const Code code = table.book.find(prefix.bits);
          table.entries[entry] =
              static_cast<std::uint16_t>(code.length() <= prefix.known ? code.packed : 0);
        }
      }
    });
    team.each([&](int thread) {
      for (int ac = 0; ac < 2; ++ac) {
        const int number = (2 * chroma) + ac;
        const CodeTable& table = shared.tables[ac];
        std::uint32_t* const steps = &item.codes->steps.entries[number * int{kEntries}];
        for (auto entry = static_cast<std::uint32_t>(thread); entry < kEntries; entry += kThreads) {
          steps[entry] =
              steps_of({table.entries[entry]}, ac == 0, prefix_of(entry), shared.tables[1]);
        }
        copy_together<kThreads>(thread, item.codes->steps.books[number], table.book);
        copy_together<kThreads>(thread, item.codes->values[number], table);
      }
    });
  }
};

}  // namespace stoker::gpu::jpeg
