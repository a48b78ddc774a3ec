#include "pipeline/pixels/filter_rows.hpp"

#include <cstring>

#include "base/tensor/shape.hpp"
#include "pipeline/pixels/pass.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace stoker {
namespace {

template <std::size_t Channels>
void filter_row(const std::uint8_t* in, std::uint8_t* out, const TapTable& table) {
  const std::size_t taps = to_size(table.taps);
  const int* weights = table.weights.data();
  for (const int first : table.first) {
    const std::uint8_t* const pixels = in + (to_size(first) * Channels);
    for (std::size_t c = 0; c < Channels; ++c) {
      int sum = kSumStart;
      for (std::size_t k = 0; k < taps; ++k) sum += pixels[(k * Channels) + c] * weights[k];
      *out++ = static_cast<std::uint8_t>(pixel_of_sum(sum));
    }
    weights += taps;
  }
}

#ifdef __x86_64__

bool has_avx2() { return __builtin_cpu_supports("avx2"); }

/// One pixel of each of two rows, widened to 32 bits a channel.
[[gnu::target("avx2")]] __m256i load_pixels(const std::uint8_t* upper, std::size_t pitch) {
  return _mm256_cvtepu8_epi32(
      _mm_unpacklo_epi32(_mm_loadu_si32(upper), _mm_loadu_si32(upper + pitch)));
}

[[gnu::target("avx2")]] __m256i add_tap(__m256i sums, __m256i pixels, __m256i weight) {
  return _mm256_add_epi32(sums, _mm256_mullo_epi32(pixels, weight));
}

/// Two vectors of sums as 16-bit pixels. Packing them once more clamps them to bytes.
[[gnu::target("avx2")]] __m256i pack_sums(__m256i a, __m256i b) {
  return _mm256_packs_epi32(_mm256_srai_epi32(a, kWeightBits), _mm256_srai_epi32(b, kWeightBits));
}

/// Each store covers a fourth byte, which the next pixel's store replaces.
[[gnu::target("avx2")]] void filter_four_rgb_rows(Rows in, Rows out, const TapTable& table) {
  const int taps = table.taps;
  const int* weights = table.weights.data();
  for (const int first : table.first) {
    const std::uint8_t* pixel = in.data + (to_size(first) * 3);
    __m256i upper = _mm256_set1_epi32(kSumStart);
    __m256i lower = upper;
    for (int k = 0; k < taps; ++k, pixel += 3) {
      const __m256i weight = _mm256_set1_epi32(*weights++);
      upper = add_tap(upper, load_pixels(pixel, in.pitch), weight);
      lower = add_tap(lower, load_pixels(pixel + (2 * in.pitch), in.pitch), weight);
    }
    const __m256i words = pack_sums(upper, lower);
    const __m256i bytes = _mm256_packus_epi16(words, words);
    const int rows[4] = {_mm256_extract_epi32(bytes, 0), _mm256_extract_epi32(bytes, 4),
                         _mm256_extract_epi32(bytes, 1), _mm256_extract_epi32(bytes, 5)};
    for (std::size_t r = 0; r < 4; ++r) std::memcpy(out.data + (r * out.pitch), &rows[r], 4);
    out.data += 3;
  }
}

/// Does the bytes up to the last multiple of 16, and returns how many those are.
[[gnu::target("avx2")]] std::size_t filter_down_avx2(Rows in, const int* weights, int taps,
                                                     std::uint8_t* out, std::size_t bytes) {
  std::size_t at = 0;
  for (; at + 16 <= bytes; at += 16) {
    __m256i left = _mm256_set1_epi32(kSumStart);
    __m256i right = left;
    const std::uint8_t* row = in.data + at;
    for (int k = 0; k < taps; ++k, row += in.pitch) {
      const __m256i weight = _mm256_set1_epi32(weights[k]);
      left = add_tap(left, _mm256_cvtepu8_epi32(_mm_loadu_si64(row)), weight);
      right = add_tap(right, _mm256_cvtepu8_epi32(_mm_loadu_si64(row + 8)), weight);
    }
    const __m256i words = _mm256_permute4x64_epi64(pack_sums(left, right), 0xd8);
    const __m128i packed =
        _mm_packus_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
    std::memcpy(out + at, &packed, sizeof packed);
  }
  return at;
}

#endif

Rows below(Rows rows, int count) { return {rows.data + (to_size(count) * rows.pitch), rows.pitch}; }

}  // namespace

void filter_across(Rows in, Rows out, int count, int channels, const TapTable& table) {
  int row = 0;
#ifdef __x86_64__
  if (channels == 3 && has_avx2()) {
    for (; row + 4 <= count; row += 4) filter_four_rgb_rows(below(in, row), below(out, row), table);
  }
#endif
  const auto filter = channels == 3 ? filter_row<3> : filter_row<1>;
  for (; row < count; ++row) filter(below(in, row).data, below(out, row).data, table);
}

void filter_down(Rows in, const int* weights, int taps, std::uint8_t* out, std::size_t bytes) {
  std::size_t at = 0;
#ifdef __x86_64__
  if (has_avx2()) at = filter_down_avx2(in, weights, taps, out, bytes);
#endif
  for (; at < bytes; ++at) {
    int sum = kSumStart;
    for (int k = 0; k < taps; ++k) sum += below(in, k).data[at] * weights[k];
    out[at] = static_cast<std::uint8_t>(pixel_of_sum(sum));
  }
}

}  // namespace stoker
