#pragma once

// The inverse DCT of Loeffler, Ligtenberg and Moschytz, with the 13-bit constants and the roundings
// of libjpeg's accurate integer method.
//
// libjpeg-turbo's vector code keeps some sums in 16 bits, and its plain code wraps samples that are
// far out of range. They agree with each other and with this only within the bounds below, which
// real pictures are well inside.

#include "gpu_collate/decode/team.hpp"

namespace stoker::gpu::jpeg {

/// Tells whether all of some values were in [-Bound, Bound), for a power of two.
template <std::uint32_t Bound>
class RangeCheck {
 public:
  STOKER_HOST_DEVICE void add(int value) { seen_ |= static_cast<std::uint32_t>(value) + Bound; }
  [[nodiscard]] STOKER_HOST_DEVICE bool holds() const { return seen_ < 2 * Bound; }

 private:
  std::uint32_t seen_ = 0;
};

using CoefficientCheck = RangeCheck<8192>;
using ColumnCheck = RangeCheck<16384>;
using SampleCheck = RangeCheck<512>;

/// Transforms the 8 values that are `Stride` apart, and drops `Shift` bits. Values that are out of
/// bounds wrap around.
template <int Stride, int Shift>
STOKER_HOST_DEVICE inline void inverse_dct_8(int* values) {
  using Word = std::uint32_t;
  const auto in = [&](int at) { return static_cast<Word>(values[std::ptrdiff_t{at} * Stride]); };
  constexpr Word half = 1U << (Shift - 1U);

  const Word sum = ((in(0) + in(4)) << 13U) + half;
  const Word difference = ((in(0) - in(4)) << 13U) + half;
  const Word outer = (in(2) * 10703) + (in(6) * 4433);
  const Word inner = (in(2) * 4433) - (in(6) * 10704);

  const Word common = (in(1) + in(3) + in(5) + in(7)) * 9633;
  const Word of_3_7 = common - ((in(3) + in(7)) * 16069);
  const Word of_1_5 = common - ((in(1) + in(5)) * 3196);
  const Word of_1_7 = (in(1) + in(7)) * 7373;
  const Word of_3_5 = (in(3) + in(5)) * 20995;

  const Word even[] = {sum + outer, difference + inner, difference - inner, sum - outer};
  const Word odd[] = {(in(1) * 12299) + of_1_5 - of_1_7, (in(3) * 25172) + of_3_7 - of_3_5,
                      (in(5) * 16819) + of_1_5 - of_3_5, (in(7) * 2446) + of_3_7 - of_1_7};
  STOKER_UNROLL
  for (std::ptrdiff_t at = 0; at < 4; ++at) {
    values[at * Stride] = static_cast<int>(even[at] + odd[at]) >> Shift;
    values[(7 - at) * Stride] = static_cast<int>(even[at] - odd[at]) >> Shift;
  }
}

/// Four values as bytes, the first in the lowest, each clamped to [0, 255].
STOKER_HOST_DEVICE inline std::uint32_t pack_bytes(int first, int second, int third, int fourth) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 750
  std::uint32_t packed = 0;
  asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, 0;" : "=r"(packed) : "r"(fourth), "r"(third));
  asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %0;" : "+r"(packed) : "r"(second), "r"(first));
  return packed;
#else
  const auto byte = [](int value) { return static_cast<std::uint32_t>(clamped(value, 0, 255)); };
  return byte(first) | byte(second) << 8U | byte(third) << 16U | byte(fourth) << 24U;
#endif
}

/// Turns 64 coefficients, row by row, into 8 rows of samples. Returns whether all were in bounds.
STOKER_HOST_DEVICE inline bool inverse_dct(int* values, std::uint8_t* out, std::ptrdiff_t pitch) {
  ColumnCheck columns;
  SampleCheck samples;
  STOKER_UNROLL
  for (int x = 0; x < 8; ++x) inverse_dct_8<8, 11>(values + x);
  STOKER_UNROLL
  for (int* row = values; row < values + 64; row += 8, out += pitch) {
    STOKER_UNROLL
    for (int x = 0; x < 8; ++x) columns.add(row[x]);
    inverse_dct_8<1, 18>(row);
    STOKER_UNROLL
    for (int x = 0; x < 8; ++x) {
      samples.add(row[x]);
      row[x] += 128;
    }
    *reinterpret_cast<Vector<2>*>(out) = {
        {pack_bytes(row[0], row[1], row[2], row[3]), pack_bytes(row[4], row[5], row[6], row[7])}};
  }
  return columns.holds() && samples.holds();
}

}  // namespace stoker::gpu::jpeg
