#pragma once

// The effects that map each channel's 256 levels, as Pillow's ImageOps and ImageEnhance do.

#include "pipeline/pixels/effects/effect.hpp"

namespace stoker {

/// The histogram of one channel, or of the luma for `contrast`.
struct Histogram {
  int counts[256];  ///< Pixels at each level. After `summarise`, pixels below each level.
  int least;
  int greatest;
  int mean;

  STOKER_HOST_DEVICE void summarise() {
    int first = 255;
    int last = 0;
    int below = 0;
    std::int64_t sum = 0;
    for (int level = 0; level < 256; ++level) {
      const int count = counts[level];
      if (count > 0 && level < first) first = level;
      if (count > 0) last = level;
      counts[level] = below;
      below += count;
      sum += std::int64_t{count} * level;
    }
    least = first;
    greatest = last;
    mean = below == 0 ? 0 : static_cast<int>(((2 * sum) + below) / (std::int64_t{2} * below));
  }
};

STOKER_HOST_DEVICE inline int stretched(const Histogram& histogram, int level) {
  if (histogram.greatest <= histogram.least) return level;
  const double scale = 255.0 / (histogram.greatest - histogram.least);
  return level_of((level * scale) + (-histogram.least * scale));
}

STOKER_HOST_DEVICE inline int equalized(const Histogram& histogram, int level) {
  const int step = histogram.counts[histogram.greatest] / 255;
  return step == 0 ? level : level_of(((step / 2) + histogram.counts[level]) / step);
}

}  // namespace stoker
