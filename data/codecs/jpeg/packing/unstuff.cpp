#include "data/codecs/jpeg/packing/unstuff.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>
#include <cstring>

namespace stoker {
namespace {

constexpr std::uint8_t kFirstRestart = 0xd0;
constexpr std::uint8_t kPrefix = 0xff;

#ifdef __x86_64__
constexpr std::ptrdiff_t kChunk = sizeof(__m256i);

/// The output may not be in the processor's nearest cache, so it is prefetched.
[[gnu::target("prfchw")]] inline void prepare_to_write(const std::uint8_t* out) {
  constexpr std::uintptr_t kAhead = 3072;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it may be past the end, which a hint allows.
  __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(out) + kAhead), 1);
}

[[gnu::target("avx2")]] __m256i load(const std::uint8_t* from) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
}

/// Copies until it is within one chunk of the next marker, or two chunks of the end. `from[-1]`
/// must be readable. About one byte in 250 is stuffed, so a branch on that would often be
/// mispredicted: the step that removes a chunk's first stuffed byte runs even if there is none.
[[gnu::target("avx2,bmi,prfchw")]] void copy_chunks(const std::uint8_t*& from,
                                                    const std::uint8_t* end, std::uint8_t*& to) {
  const std::uint8_t* in = from;
  std::uint8_t* out = to;
  for (; end - in > 2 * kChunk; in += kChunk, out += kChunk) {
    prepare_to_write(out);
    const __m256i bytes = load(in);
    const __m256i after_prefix = _mm256_cmpeq_epi8(load(in - 1), _mm256_set1_epi8(-1));
    if (_mm256_testz_si256(after_prefix, bytes) == 0) break;
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), bytes);
    auto stuffed = static_cast<unsigned>(_mm256_movemask_epi8(after_prefix));
    do {
      const unsigned at = _tzcnt_u32(stuffed);
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + at), load(in + at + 1));
      out -= static_cast<int>(stuffed != 0);
      stuffed &= stuffed - 1;
    } while (stuffed != 0);
  }
  from = in;
  to = out;
}

/// The same, where one instruction removes all of a chunk's stuffed bytes.
[[gnu::target("avx512bw,avx512vbmi2,popcnt,prfchw")]] void compress_chunks(
    const std::uint8_t*& from, const std::uint8_t* end, std::uint8_t*& to) {
  constexpr std::ptrdiff_t kWide = sizeof(__m512i);
  const std::uint8_t* in = from;
  std::uint8_t* out = to;
  for (; end - in > kWide; in += kWide) {
    prepare_to_write(out);
    const __m512i bytes = _mm512_loadu_si512(in);
    const __mmask64 kept =
        _mm512_cmpneq_epi8_mask(_mm512_loadu_si512(in - 1), _mm512_set1_epi8(-1));
    if (_mm512_mask_test_epi8_mask(_knot_mask64(kept), bytes, bytes) != 0) break;
    _mm512_storeu_si512(out, _mm512_maskz_compress_epi8(kept, bytes));
    out += __builtin_popcountll(kept);
  }
  from = in;
  to = out;
}
#endif

using CopyChunks = void (*)(const std::uint8_t*& from, const std::uint8_t* end, std::uint8_t*& to);

/// Null if the processor has no instructions for it.
CopyChunks choose_copy([[maybe_unused]] Instructions instructions) {
#ifdef __x86_64__
  if (instructions == Instructions::fastest && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vbmi2")) {
    return compress_chunks;
  }
  if (instructions != Instructions::portable && __builtin_cpu_supports("avx2") &&
      __builtin_cpu_supports("bmi")) {
    return copy_chunks;
  }
#endif
  return nullptr;
}

/// Copies a JPEG's coded data up to its next marker, leaving out the zero that follows each 0xff.
/// Moves `rest` past the marker and `to` past the copy, after which it may write 64 more bytes.
/// Returns the marker's code, or 0 if there is none.
std::uint8_t copy_unstuffed(Bytes& rest, std::uint8_t*& to, CopyChunks copy, WriteThrough* draft) {
  const std::uint8_t* in = rest.data();
  const std::uint8_t* const end = in + rest.size();
  if (in != end && copy != nullptr) {
    *to++ = *in++;
    // In pieces, so that one is on its way to memory while the next is being copied.
    constexpr std::ptrdiff_t kPiece = 1024;
    for (const std::uint8_t* before = nullptr; before != to;) {
      before = to;
      copy(in, in + std::min(end - in, kPiece), to);
      if (draft != nullptr) draft->pass_on(before - 1);
    }
    // If the last byte copied is 0xff, step back to look at what follows it.
    const int again = in[-1] == kPrefix ? 1 : 0;
    in -= again;
    to -= again;
  }
  for (;; in += 2) {
    const void* const found = std::memchr(in, kPrefix, static_cast<std::size_t>(end - in));
    if (found == nullptr || found == end - 1) return 0;
    to = std::copy(in, static_cast<const std::uint8_t*>(found), to);
    in = static_cast<const std::uint8_t*>(found);
    if (in[1] != 0) break;
    *to++ = kPrefix;
  }
  // A marker may have any number of 0xff fill bytes before it.
  in = std::find_if(in, end, [](std::uint8_t byte) { return byte != kPrefix; });
  if (in == end) return 0;
  rest = {in + 1, end};
  return *in;
}

}  // namespace

bool unstuff_scan(Bytes scan, std::size_t intervals, std::uint8_t closing, std::uint8_t* out,
                  std::size_t at, std::vector<std::uint32_t>& ends, Instructions instructions,
                  WriteThrough* draft) {
  const CopyChunks copy = choose_copy(instructions);
  std::uint8_t* to = out + at;
  for (std::size_t interval = 0; interval < intervals; ++interval) {
    const std::uint8_t* const begin = to;
    const std::size_t expected =
        interval + 1 == intervals ? closing : kFirstRestart + (interval % 8);
    if (copy_unstuffed(scan, to, copy, draft) != expected || to == begin) return false;
    ends.push_back(static_cast<std::uint32_t>(to - out));
  }
  return true;
}

}  // namespace stoker
