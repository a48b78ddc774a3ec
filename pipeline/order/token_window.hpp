#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pipeline/order/token_count.hpp"

namespace stoker {

/// A window of consecutive positions, grouped into batches that fit a token budget.
struct TokenWindow {
  std::vector<std::uint32_t> offsets;  ///< The samples' offsets in the window, batch after batch.
  std::vector<std::uint32_t> ends;     ///< Where each batch ends in `offsets`.

  /// Sorts by length and fills one batch after another. The samples must pass `SampleFilter`.
  static TokenWindow plan(const TokenCount& count, std::span<const std::int64_t> samples);

  /// The `ends` of that plan, without its `offsets`. With one padded field, this needs no sort.
  static TokenWindow outline(const TokenCount& count, std::span<const std::int64_t> samples);

  /// The same batches, in the order that a key picks.
  [[nodiscard]] TokenWindow shuffled(std::uint64_t key) const;

  [[nodiscard]] std::uint32_t rows(std::size_t number) const {
    return ends[number] - (number == 0 ? 0 : ends[number - 1]);
  }
  [[nodiscard]] std::span<const std::uint32_t> batch(std::size_t number) const {
    return std::span(offsets).first(ends[number]).last(rows(number));
  }
};

}  // namespace stoker
