#pragma once

#include <cstdint>
#include <span>

#include "data/codecs/jpeg/packing/scan_script.hpp"

namespace stoker {

/// A scan of a progressive file, after `unstuff_scan`. At least kScanPadding bytes follow it.
struct CodedScan {
  const ScanHeader* header = nullptr;
  const std::uint8_t* data = nullptr;
  std::span<const std::uint32_t> bounds;  ///< In `data`: its start, and each interval's end.

  /// Whether an interval must have no whole byte left over. libjpeg calls such bytes damage.
  bool strict = false;

  [[nodiscard]] std::uint64_t first_bit(std::size_t interval) const {
    return std::uint64_t{8} * bounds[interval];
  }

  /// Whether the last block of an interval may end at this bit.
  [[nodiscard]] bool may_end(std::size_t interval, std::uint64_t bit) const {
    const std::uint64_t end = first_bit(interval + 1);
    return bit <= end && (!strict || end - bit < 8);
  }

  [[nodiscard]] std::size_t bytes() const { return bounds.back() - bounds.front(); }
};

}  // namespace stoker
