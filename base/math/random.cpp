#include "base/math/random.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "stoker/errors.hpp"

namespace stoker {
namespace {

constexpr std::uint32_t low_word(std::uint64_t value) { return static_cast<std::uint32_t>(value); }
constexpr std::uint32_t high_word(std::uint64_t value) { return low_word(value >> 32U); }

/// The logarithm of a draw from Gamma(shape), by Marsaglia and Tsang's method (2000). For a small
/// shape the draw itself would underflow.
double log_of_gamma(double shape, Random& random) {
  if (shape < 1) {
    const double greater = log_of_gamma(shape + 1, random);
    return greater + (portable_log(1 - random.uniform()) / shape);
  }
  const double d = shape - (1.0 / 3);
  for (;;) {
    const double x = random.normal();
    const double root = 1 + (x / std::sqrt(9 * d));
    if (root <= 0) continue;
    const double v = root * root * root;
    if (portable_log(1 - random.uniform()) < (x * x / 2) + (d * (1 - v + portable_log(v)))) {
      return portable_log(d * v);
    }
  }
}

}  // namespace

Hash& Hash::add(std::string_view text) {
  add(text.size());
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t word = 0;
  for (; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    add(__builtin_bswap64(word));
  }
  word = 0;
  for (const char c : text) word = word << 8U | static_cast<unsigned char>(c);
  return text.empty() ? *this : add(word);
}

std::array<std::uint32_t, 4> philox(std::array<std::uint32_t, 4> counter, std::uint64_t key) {
  std::uint32_t key0 = low_word(key);
  std::uint32_t key1 = high_word(key);
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xd2511f53} * counter[0];
    const std::uint64_t second = std::uint64_t{0xcd9e8d57} * counter[2];
    counter = {high_word(second) ^ counter[1] ^ key0, low_word(second),
               high_word(first) ^ counter[3] ^ key1, low_word(first)};
    key0 += 0x9e3779b9;
    key1 += 0xbb67ae85;
  }
  return counter;
}

Random::Random(std::uint64_t key, std::int64_t epoch, std::int64_t position)
    : key_(key),
      counter_{0, static_cast<std::uint32_t>(epoch), low_word(static_cast<std::uint64_t>(position)),
               high_word(static_cast<std::uint64_t>(position))} {}

std::uint64_t Random::bits() {
  const auto block = philox(counter_, key_);
  ++counter_[0];
  return std::uint64_t{block[1]} << 32U | block[0];
}

double Random::uniform() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }

double Random::uniform(double low, double high) { return low + ((high - low) * uniform()); }

// Marsaglia's polar method. IEEE 754 fixes every bit of a square root.
double Random::normal(double mean, double deviation) {
  for (;;) {
    const double x = uniform(-1, 1);
    const double y = uniform(-1, 1);
    const double square = (x * x) + (y * y);
    if (square <= 0 || square >= 1) continue;
    return mean + (deviation * x * std::sqrt(std::abs(2 * portable_log(square)) / square));
  }
}

double Random::log_uniform(double low, double high) {
  return low * portable_exp(uniform() * (portable_log(high) - portable_log(low)));
}

std::int64_t Random::below(std::int64_t count) {
  if (count < 1) throw Error("Random::below needs a count of 1 or more");
  const auto range = static_cast<std::uint64_t>(count);
  const std::uint64_t mask = std::bit_ceil(range) - 1;
  for (;;) {
    const std::uint64_t value = bits() & mask;
    if (value < range) return static_cast<std::int64_t>(value);
  }
}

double symmetric_beta(double alpha, Random& random) {
  const double own = log_of_gamma(alpha, random);
  const double other = log_of_gamma(alpha, random);
  return 1 / (1 + portable_exp(other - own));
}

std::int64_t round_half_even(double value) {
  const double floor = std::floor(value);
  const auto whole = static_cast<std::int64_t>(floor);
  const double rest = value - floor;
  return whole + (rest > 0.5 || (rest == 0.5 && whole % 2 != 0) ? 1 : 0);
}

}  // namespace stoker
