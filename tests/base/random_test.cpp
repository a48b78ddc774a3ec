#include "base/math/random.hpp"

#include <cmath>
#include <set>
#include <vector>

#include "tests/support/catch.hpp"

namespace stoker {
namespace {

using Words = std::array<std::uint32_t, 4>;

/// Pearson's statistic for `draws` values that should fall evenly into 10 cells.
template <class Cell>
double unevenness(int draws, Cell cell) {
  std::array<double, 10> counts{};
  for (int i = 0; i < draws; ++i) ++counts.at(static_cast<std::size_t>(cell(i)));
  const double expected = draws / 10.0;
  double sum = 0;
  for (const double count : counts) sum += (count - expected) * (count - expected) / expected;
  return sum;
}

constexpr double kUneven = 27.9;  // Chi-squared, 9 degrees of freedom, p = 0.001.

TEST_CASE("Philox gives the known answers of Random123") {
  CHECK(philox({0, 0, 0, 0}, 0) == Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  CHECK(philox({~0U, ~0U, ~0U, ~0U}, ~std::uint64_t{0}) ==
        Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
  CHECK(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0x299f31d0a4093822) ==
        Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1});
}

TEST_CASE("keys and draws are those of earlier releases") {
  CHECK(Hash().add(42).add("random_resized_crop").value() == 0x07f26c52b750494d);
  Random random(42, 3, (std::int64_t{1} << 33) + 5);
  CHECK(random.bits() == 0x87507aeb760d37b5);
  CHECK(random.bits() == 0x4c29e7d9c9f9b9df);
}

TEST_CASE("a hash tells apart order, boundaries and trailing zeros") {
  const std::set<std::uint64_t> hashes = {Hash().add(1).add(2).value(),
                                          Hash().add(2).add(1).value(),
                                          Hash().add("ab").add("c").value(),
                                          Hash().add("a").add("bc").value(),
                                          Hash().add("a").value(),
                                          Hash().add(std::string_view("\0a", 2)).value(),
                                          Hash().add(std::string_view("a\0", 2)).value()};
  CHECK(hashes.size() == 7);
}

TEST_CASE("streams of neighbouring keys, epochs and positions share no draw") {
  std::set<std::uint64_t> seen;
  for (unsigned i = 0; i < 512; ++i) {
    Random random(i % 8, i / 8 % 8, i / 64);
    for (int draw = 0; draw < 8; ++draw) seen.insert(random.bits());
  }
  CHECK(seen.size() == 512 * 8);
}

TEST_CASE("draws are uniform, along a stream and across samples") {
  Random random(1, 0, 0);
  CHECK(unevenness(20'000, [&](int) { return std::floor(random.uniform() * 10); }) < kUneven);
  CHECK(unevenness(20'000, [&](int) { return std::floor(random.uniform(-3, 7) + 3); }) < kUneven);
  CHECK(unevenness(20'000, [&](int) { return random.below(10); }) < kUneven);
  CHECK(unevenness(20'000, [](int i) { return Random(1, 0, i).below(10); }) < kUneven);
  CHECK(unevenness(20'000, [](int i) { return Random(1, i, 0).below(10); }) < kUneven);
  CHECK(random.below(1) == 0);

  // A remainder of 64 bits would favour the lower part of so wide a range.
  constexpr std::int64_t tenth = 750'000'000'000'000'000;
  CHECK(unevenness(20'000, [&](int) { return random.below(10 * tenth) / tenth; }) < kUneven);
}

TEST_CASE("log_uniform agrees with libm") {
  for (const auto& [low, high] :
       {std::pair{0.75, 4.0 / 3}, {1e-9, 1e9}, {0.5, 2.0}, {3.0, 3.0}, {0.999, 1.001}}) {
    CAPTURE(low, high);
    double worst = 0;
    for (int i = 0; i < 2000; ++i) {
      const double expected = std::exp(Random(5, 0, i).uniform(std::log(low), std::log(high)));
      worst = std::max(worst, std::abs((Random(5, 0, i).log_uniform(low, high) / expected) - 1));
    }
    CHECK(worst < 1e-13);
  }
}

TEST_CASE("halves round to the even neighbour") {
  for (int quarters = -22; quarters <= 22; ++quarters) {
    CHECK(round_half_even(quarters / 4.0) == std::llrint(quarters / 4.0));
  }
  CHECK(round_half_even(std::nextafter(0.5, 0.0)) == 0);
  CHECK(round_half_even(std::nextafter(2.5, 3.0)) == 3);
}

}  // namespace
}  // namespace stoker
