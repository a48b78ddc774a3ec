#include "data/codecs/jpeg/packing/write_through.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>
#include <cstring>

#include "base/tensor/shape.hpp"

namespace stoker {
namespace {

constexpr std::size_t kLineBytes = 64;
constexpr std::size_t kPageBytes = 4096;

std::size_t place_in_line(const std::uint8_t* address) {
  return reinterpret_cast<std::uintptr_t>(address) % kLineBytes;
}

#ifdef __x86_64__
[[gnu::target("avx")]] void stream_lines(Bytes lines, std::uint8_t* to) {
  for (std::size_t at = 0; at < lines.size(); at += sizeof(__m256i)) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to + at),
                        _mm256_load_si256(reinterpret_cast<const __m256i*>(&lines[at])));
  }
}
#endif

void copy_lines(Bytes lines, std::uint8_t* to) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx")) {
    stream_lines(lines, to);
    return;
  }
#endif
  copy_bytes(lines, to);
}

/// Without this, streaming stores could land after stores that follow them.
void wait_for_lines() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

}  // namespace

std::uint8_t* WriteThrough::begin(MutableBytes out, std::size_t held) {
  out_ = out;
  // Its pages have left the TLB too. Prefetches look them up together, where stores would wait for
  // each.
  for (std::size_t at = 0; at < out.size(); at += kPageBytes) __builtin_prefetch(&out[at], 0, 1);
  const std::size_t place = place_in_line(out.data());
  draft_ = memory_.take(out.size() + kLineBytes).data();
  draft_ += (place - place_in_line(draft_)) % kLineBytes;
  first_ = done_ = round_up(place + held, kLineBytes) - place;
  return draft_;
}

void WriteThrough::pass_on(const std::uint8_t* end) {
  const auto final_bytes = static_cast<std::size_t>(end - draft_);
  if (final_bytes < done_ + kLineBytes) return;
  const std::size_t bytes = (final_bytes - done_) / kLineBytes * kLineBytes;
  copy_lines({draft_ + done_, bytes}, &out_[done_]);
  done_ += bytes;
}

void WriteThrough::finish(std::size_t bytes) {
  pass_on(draft_ + bytes);
  std::memcpy(out_.data(), draft_, std::min(first_, bytes));
  if (done_ < bytes) std::memcpy(&out_[done_], draft_ + done_, bytes - done_);
  wait_for_lines();
}

void WriteThrough::abandon() { wait_for_lines(); }

}  // namespace stoker
