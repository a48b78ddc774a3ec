#pragma once

// The inner loops of a pass on the CPU. Each has an AVX2 form, chosen at run time.

#include <cstddef>
#include <cstdint>
#include <vector>

namespace stoker {

/// The taps of a run of output pixels. All have `taps` of them, some with weight zero.
struct TapTable {
  int taps = 0;
  std::vector<int> first;    ///< Each pixel's first tap, relative to the start of the input.
  std::vector<int> weights;  ///< `taps` for each pixel.
};

struct Rows {
  std::uint8_t* data;
  std::size_t pitch;
};

/// Resamples `count` rows along their length. May read 1 byte past the end of a row of `in`, and
/// write 1 byte past the end of a row of `out`, whose pitch must leave room for that.
void filter_across(Rows in, Rows out, int count, int channels, const TapTable& table);

/// Makes one row of `bytes` bytes from the `taps` rows that start at `in`.
void filter_down(Rows in, const int* weights, int taps, std::uint8_t* out, std::size_t bytes);

}  // namespace stoker
