#pragma once

// The work of one thread on a MixWork, which host code can share.

#include "gpu_collate/collate/work.hpp"

namespace stoker::gpu {

/// Mixes element `number` of those that the mix changes, in every row. No other thread touches it.
template <Encoding Of>
STOKER_HOST_DEVICE void mix_column(const MixWork& work, std::size_t number) {
  constexpr int together = 16;  // Loads that are under way at once.
  const Mix& mix = work.mix;
  BitsOf<Of>* const column = reinterpret_cast<BitsOf<Of>*>(work.buffer + mix.offset) +
                             mix.start_of(number / mix.run) + (number % mix.run);
  const auto at = [&](int row) {
    return column + (static_cast<std::size_t>(row) * mix.row_stride);
  };
  BitsOf<Of> carried = *at(mix.rows.end - 1);
  for (int first = 0; first < mix.rows.end; first += together) {
    const std::uint32_t present = mix.rows.words[first / 32] >> (first % 32);
    BitsOf<Of> own[together] = {};
    STOKER_UNROLL
    for (int i = 0; i < together; ++i) {
      if ((present >> i & 1U) != 0) own[i] = *at(first + i);
    }
    STOKER_UNROLL
    for (int i = 0; i < together; ++i) {
      if ((present >> i & 1U) == 0) continue;
      *at(first + i) = mixed<Of>(own[i], mix.own_weight, carried, mix.other_weight);
      carried = own[i];
    }
  }
}

}  // namespace stoker::gpu
