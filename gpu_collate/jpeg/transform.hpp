#pragma once

#include "gpu_collate/jpeg/dc.hpp"
#include "gpu_collate/jpeg/idct.hpp"

namespace stoker::gpu::jpeg {

/// A thread decodes one block of a plane into shared memory, and transforms it; no coefficient
/// reaches global memory. It starts inside the scan and reads at most 63 symbols, which the scan's
/// padding covers. A team's blocks are all of one component.
struct Transform {
  static constexpr int kThreads = 128;

  /// How to dequantise the coefficient at one place in the zigzag order, and where to store it.
  struct alignas(8) Scaling {
    int quant;
    int byte;  ///< In `coefficients`, from the thread's first.
  };

  struct Shared {
    CodeTable codes;
    Scaling scalings[64];
    CoefficientPair coefficients[32][kThreads];  ///< Each thread's are in one bank.
  };

  static int count(const Item& item) { return count_plane_teams<kThreads>(item); }

  /// Returns whether the coefficients were in bounds. Locate has checked the codes and the runs.
  STOKER_HOST_DEVICE static bool read_block(Shared& shared, int thread, const std::uint32_t* scan,
                                            std::uint32_t bit, int dc) {
    auto* const own = reinterpret_cast<std::uint8_t*>(&shared.coefficients[0][thread]);
    CoefficientCheck check;
    const auto store = [&](std::uint32_t place, int value) {
      const Scaling scaling = shared.scalings[place];
      check.add(value * scaling.quant);
      *reinterpret_cast<std::int16_t*>(own + scaling.byte) =
          static_cast<std::int16_t>(value * scaling.quant);
    };
    store(0, dc);
    for (std::uint32_t place = 1; place < 64; ++place) {
      const std::uint32_t* const word = scan + (bit / 32);
      const std::uint32_t bits = bits_at(scan_word(word), scan_word(word + 1), bit);
      const Code code = shared.codes.find(bits);
      bit += code.bits();
      place += code.zeros();
      store(lesser(place, 63U), code.value(bits));  // The end of a block stores a last 0.
    }
    return check.holds();
  }

  template <class Team>
  STOKER_HOST_DEVICE static void run(Team& team, Shared& shared, const Item& item, int part) {
    if (team.any(item.rejected)) return;
    const int component = find_plane<kThreads>(item, part);
    const Plane plane = item.planes[component];

    team.each([&](int thread) {
      copy_together<kThreads>(thread, shared.codes, item.codes->values[component == 0 ? 1 : 3]);
      STOKER_UNROLL
      for (auto& pairs : shared.coefficients) pairs[thread] = {};
      if (thread >= 64) return;
      const auto byte = (thread / 2 * int{sizeof shared.coefficients[0]}) + (thread % 2 * 2);
      shared.scalings[zigzag(thread / 8, thread % 8)] = {item.tables->quant[component][thread],
                                                         byte};
    });
    team.each([&](int thread) {
      const int number = (part * kThreads) + thread;
      if (number >= plane.count()) return;
      const int x = plane.blocks.x.begin + (number % plane.blocks.x.size());
      const int y = plane.blocks.y.begin + (number / plane.blocks.x.size());
      // 1 where an MCU has two of these blocks along the axis.
      const int wide = component == 0 ? item.frame.luma.width - 1 : 0;
      const int high = component == 0 ? item.frame.luma.height - 1 : 0;
      const int mcu = ((y >> high) * item.mcus_across) + (x >> wide);
      const int place =
          component == 0 ? ((y & high) << wide) + (x & wide) : item.luma_blocks + component - 1;
      const Block block = item.blocks[(mcu * item.mcu_blocks) + place];
      const bool read =
          read_block(shared, thread, item.scan, lesser(block.bit, 8 * item.frame.scan_bytes),
                     dc_value(item, mcu, component, block));

      int values[64];
      STOKER_UNROLL
      for (int at = 0; at < 64; at += 2) {
        const CoefficientPair pair = shared.coefficients[at / 2][thread];
        values[at] = pair.values[0];
        values[at + 1] = pair.values[1];
      }
      const std::ptrdiff_t pitch = std::ptrdiff_t{8} * plane.blocks.x.size();
      if (!inverse_dct(values, plane.at(8 * x, 8 * y), pitch) || !read) *item.rejected = 1;
    });
  }
};

}  // namespace stoker::gpu::jpeg
