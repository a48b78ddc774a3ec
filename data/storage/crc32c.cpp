#include "data/storage/crc32c.hpp"

#include <array>
#include <cstring>

namespace stoker {
namespace {

constexpr std::uint32_t kPolynomial = 0x82f63b78;

/// `kTables[n][b]` is what the byte b adds when n more bytes follow it (Kounavis and Berry, 2005).
constexpr auto kTables = [] {
  std::array<std::array<std::uint32_t, 256>, 8> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * kPolynomial);
      table[byte] = crc;
    }
  }
  return tables;
}();

std::uint64_t word_in(Bytes bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes.data(), sizeof word);
  return word;
}

std::uint32_t finish(std::uint32_t crc, Bytes rest) {
  for (const std::uint8_t byte : rest) crc = (crc >> 8U) ^ kTables[0][(crc ^ byte) & 0xffU];
  return ~crc;
}

#ifdef __x86_64__
// The instruction takes three cycles and can start in every one, so three lanes are summed at once.
constexpr std::size_t kLane = 1024;

/// What each bit of a remainder has become after a lane of zeros.
constexpr auto kBitsAfterLane = [] {
  std::array<std::uint32_t, 32> bits{};
  for (unsigned bit = 0; bit < 32; ++bit) {
    std::uint32_t crc = 1U << bit;
    for (std::size_t i = 0; i < kLane; ++i) crc = (crc >> 8U) ^ kTables[0][crc & 0xffU];
    bits[bit] = crc;
  }
  return bits;
}();

/// The same for each of its bytes.
constexpr auto kBytesAfterLane = [] {
  std::array<std::array<std::uint32_t, 256>, 4> tables{};
  for (unsigned bit = 0; bit < 32; ++bit) {
    for (unsigned byte = 0; byte < 256; ++byte) {
      tables[bit / 8][byte] ^= (byte >> (bit % 8) & 1U) * kBitsAfterLane[bit];
    }
  }
  return tables;
}();

std::uint64_t after_lane(std::uint64_t crc) {
  std::uint32_t moved = 0;
  for (unsigned i = 0; i < 4; ++i) moved ^= kBytesAfterLane[i][(crc >> (8 * i)) & 0xffU];
  return moved;
}

[[gnu::target("sse4.2")]] std::uint32_t with_instruction(Bytes bytes) {
  std::uint64_t crc = ~0U;
  for (; bytes.size() >= 3 * kLane; bytes = bytes.subspan(3 * kLane)) {
    std::uint64_t second = 0;
    std::uint64_t third = 0;
    for (std::size_t at = 0; at < kLane; at += 8) {
      crc = __builtin_ia32_crc32di(crc, word_in(bytes.subspan(at)));
      second = __builtin_ia32_crc32di(second, word_in(bytes.subspan(kLane + at)));
      third = __builtin_ia32_crc32di(third, word_in(bytes.subspan((2 * kLane) + at)));
    }
    crc = after_lane(after_lane(crc) ^ second) ^ third;
  }
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    crc = __builtin_ia32_crc32di(crc, word_in(bytes));
  }
  return finish(static_cast<std::uint32_t>(crc), bytes);
}
#endif

}  // namespace

std::uint32_t portable_crc32c(Bytes bytes) {
  std::uint32_t crc = ~0U;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    const std::uint64_t word = word_in(bytes) ^ crc;
    crc = 0;
    for (unsigned i = 0; i < 8; ++i) crc ^= kTables[7 - i][(word >> (8 * i)) & 0xffU];
  }
  return finish(crc, bytes);
}

std::uint32_t crc32c(Bytes bytes) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("sse4.2")) return with_instruction(bytes);
#endif
  return portable_crc32c(bytes);
}

}  // namespace stoker
