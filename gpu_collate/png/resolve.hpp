#pragma once

// Turns cells into bytes, a tile at a time. A cell that points before its tile takes its value from
// the last 32 KiB of bytes. One that points into the tile takes over the cell that it points to, in
// rounds. That halves every chain, so no tile takes more than 13 rounds.

#include "gpu_collate/png/item.hpp"

namespace stoker::gpu::png {

struct Resolve {
  static constexpr int kThreads = 1024;
  static constexpr std::uint32_t kEach = 8;  ///< The cells of one thread.
  static constexpr std::uint32_t kTile = kThreads * kEach;
  static constexpr std::uint32_t kHistory = 32768;

  struct Shared {
    alignas(16) Cell tile[kTile];
    alignas(16) std::uint8_t history[kHistory];  ///< Byte n is at n % kHistory.
  };

  STOKER_HOST_DEVICE static int count(const Item& /*item*/) { return 1; }

  template <class Team>
  STOKER_HOST_DEVICE static void run(Team& team, Shared& shared, const Item& item, int /*part*/) {
    if (team.any(item.rejected)) return;
    const std::uint32_t needed = item.needed_bytes;
    // libpng reaches the checksum only if it reads the last row.
    const bool checks = needed == item.filtered_bytes;
    Cell* const cells = item.cells;
    typename Team::template Own<Share> shares;
    typename Team::template Own<AdlerSums> sums;
    team.each([&](int thread) {
      sums[thread] = {};
      shares[thread].load(cells, place_of(thread), needed);
    });
    for (std::uint32_t first = 0; first < needed; first += kTile) {
      bool has_pointers = team.any_of([&](int thread) {
        Share& share = shares[thread];
        share.begin(shared, first, place_of(thread), needed);
        share.load(cells, first + kTile + place_of(thread), needed);
        return share.publish(shared, place_of(thread));
      });
      while (has_pointers) {
        team.each([&](int thread) {
          if (shares[thread].has_pointers) shares[thread].jump(shared, place_of(thread));
        });
        has_pointers = team.any_of([&](int thread) {
          return shares[thread].has_pointers && shares[thread].publish(shared, place_of(thread));
        });
      }
      team.each([&](int thread) {
        const std::uint32_t at = first + place_of(thread);
        if (at >= needed) return;
        const Vector<2> bytes = shares[thread].bytes();
        *reinterpret_cast<Vector<2>*>(shared.history + (at % kHistory)) = bytes;
        // This overwrites cells of the same tile or an earlier one, which have all been read.
        reinterpret_cast<Vector<2>*>(cells)[at / kEach] = bytes;
        if (checks) shares[thread].add_to(sums[thread], needed - at);
      });
    }
    if (!checks) return;
    const std::uint32_t adler = team.scan(sums).checksum(needed);
    team.each([&](int thread) {
      if (thread == 0 && adler != item.frame.adler) *item.rejected = 1;
    });
  }

 private:
  /// Adler-32 in a form that can be added up in any order.
  struct AdlerSums {
    std::uint64_t plain;
    std::uint64_t weighted;  ///< Each byte times the number of bytes from it to the end.

    STOKER_HOST_DEVICE AdlerSums operator+(const AdlerSums& other) const {
      return {plain + other.plain, weighted + other.weighted};
    }

    [[nodiscard]] STOKER_HOST_DEVICE std::uint32_t checksum(std::uint32_t bytes) const {
      constexpr std::uint64_t kPrime = 65521;
      return static_cast<std::uint32_t>(((weighted + bytes) % kPrime) << 16U |
                                        ((plain + 1) % kPrime));
    }
  };

  STOKER_HOST_DEVICE static std::uint32_t place_of(int thread) {
    return static_cast<std::uint32_t>(thread) * kEach;
  }

  /// One thread's cells, which begin at `place` in the tile.
  struct Share {
    Vector<4> next;  ///< Those of the next tile, loaded early.
    std::uint32_t cells[kEach];
    bool has_pointers;

    STOKER_HOST_DEVICE void load(const Cell* all, std::uint32_t at, std::uint32_t needed) {
      next = {};
      if (at < needed) next = *reinterpret_cast<const Vector<4>*>(all + at);
    }

    STOKER_HOST_DEVICE void begin(const Shared& shared, std::uint32_t first, std::uint32_t place,
                                  std::uint32_t needed) {
      STOKER_UNROLL
      for (std::uint32_t k = 0; k < kEach; ++k) {
        cells[k] = static_cast<Cell>(next.words[k / 2] >> (16 * (k % 2)));
      }
      if (first + place + kEach > needed) {
        STOKER_UNROLL
        for (std::uint32_t k = 0; k < kEach; ++k) {
          if (first + place + k >= needed) cells[k] = 0;
        }
      }
      STOKER_UNROLL
      for (std::uint32_t k = 0; k < kEach; ++k) {
        const std::uint32_t reach = kMostValue + place + k;
        if (cells[k] > reach) cells[k] = shared.history[(first + reach - cells[k]) % kHistory];
      }
    }

    STOKER_HOST_DEVICE void jump(const Shared& shared, std::uint32_t place) {
      STOKER_UNROLL
      for (std::uint32_t k = 0; k < kEach; ++k) {
        const std::uint32_t own = cells[k];
        const std::uint32_t other =
            own > kMostValue ? shared.tile[kMostValue + place + k - own] : own;
        cells[k] = other > kMostValue ? own + other - kMostValue : other;
      }
    }

    /// Puts the cells in the tile, and returns whether any still points to another.
    STOKER_HOST_DEVICE bool publish(Shared& shared, std::uint32_t place) {
      const Vector<4> pairs{{pair(0), pair(2), pair(4), pair(6)}};
      *reinterpret_cast<Vector<4>*>(shared.tile + place) = pairs;
      has_pointers =
          ((pairs.words[0] | pairs.words[1] | pairs.words[2] | pairs.words[3]) & 0xff00ff00U) != 0;
      return has_pointers;
    }

    [[nodiscard]] STOKER_HOST_DEVICE std::uint32_t pair(std::uint32_t k) const {
      return cells[k] + (cells[k + 1] << 16U);
    }

    [[nodiscard]] STOKER_HOST_DEVICE Vector<2> bytes() const {
      const auto four = [&](std::uint32_t k) {
        return cells[k] + (cells[k + 1] << 8U) + (cells[k + 2] << 16U) + (cells[k + 3] << 24U);
      };
      return {{four(0), four(4)}};
    }

    /// `left` counts the bytes from the first of these to the end.
    STOKER_HOST_DEVICE void add_to(AdlerSums& sums, std::uint32_t left) const {
      std::uint32_t plain = 0;
      std::uint32_t excess = 0;
      STOKER_UNROLL
      for (std::uint32_t k = 0; k < kEach; ++k) {
        plain += cells[k];
        excess += k * cells[k];
      }
      sums = sums + AdlerSums{plain, (std::uint64_t{left} * plain) - excess};
    }
  };
};

}  // namespace stoker::gpu::png
