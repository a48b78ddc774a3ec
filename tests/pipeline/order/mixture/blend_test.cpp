#include "pipeline/order/mixture/blend.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "base/math/random.hpp"
#include "tests/support/catch.hpp"

namespace stoker {
namespace {

using PartCounts = std::vector<std::int64_t>;

Blend blend_of(const std::vector<double>& weights, std::uint64_t seed = 0) {
  std::vector<Blend::Share> shares;
  shares.reserve(weights.size());
  for (const double weight : weights) {
    shares.push_back({weight, Hash().add(seed).add(shares.size()).value()});
  }
  return Blend(shares);
}

PartCounts counts_in(const Blend& blend, std::size_t parts, std::int64_t draws) {
  PartCounts counts(parts);
  blend.count(draws, counts);
  return counts;
}

/// Follows some draws one by one, and returns the farthest that a part gets from its share.
double worst_error(const std::vector<double>& weights, std::uint64_t seed, std::int64_t first,
                   std::int64_t draws) {
  const Blend blend = blend_of(weights, seed);
  const long double sum = std::accumulate(weights.begin(), weights.end(), 0.0L);
  PartCounts counts = counts_in(blend, weights.size(), first);
  long double worst = 0;
  bool is_consecutive = true;
  for (std::int64_t number = first; number < first + draws; ++number) {
    const auto [part, earlier] = blend.at(number);
    is_consecutive = is_consecutive && weights[part] > 0 && earlier == counts[part]++;
    // A part is farthest from its share just before one of its draws, or just after.
    for (const std::int64_t after : {0, 1}) {
      const long double share = weights[part] / sum * static_cast<long double>(number + after);
      worst = std::max(worst, std::abs(static_cast<long double>(earlier + after) - share));
    }
  }
  CHECK(is_consecutive);
  CHECK(counts == counts_in(blend, weights.size(), first + draws));
  return static_cast<double>(worst);
}

TEST_CASE("a blend keeps every part near its share, anywhere in a run") {
  for (std::int64_t trial = 0; trial < 200; ++trial) {
    Random random(7, 0, trial);
    std::vector<double> weights(
        static_cast<std::size_t>(1 + random.below(trial % 2 == 0 ? 4 : 300)));
    for (double& weight : weights) weight = std::floor(std::exp2(12 * random.uniform()) - 1);
    weights[0] += 1;
    const std::int64_t first = trial % 3 == 0 ? 0 : random.below(std::int64_t{1} << 50);
    CAPTURE(trial);
    CHECK(worst_error(weights, random.bits(), first, 2000) < (weights.size() <= 2 ? 1 : 3.4));
  }
}

TEST_CASE("the deepest tree of a blend stays within the bound too") {
  std::vector<double> weights = {1, 1};
  while (weights.size() < 16) weights.push_back(weights.back() + weights[weights.size() - 2]);
  CHECK(worst_error(weights, 0, 0, 100'000) < 3.4);
}

TEST_CASE("a blend gives whole weights their exact counts") {
  CHECK(counts_in(blend_of({3, 0, 1}), 3, 400) == PartCounts{300, 0, 100});
  CHECK(counts_in(blend_of({0.7, 0.2, 0.1}), 3, 1000) == PartCounts{700, 200, 100});
  const PartCounts sizes = {1'000'000'007, 3, 488'281'250'000, 77};
  const std::int64_t all = std::reduce(sizes.begin(), sizes.end());
  CHECK(counts_in(blend_of({sizes.begin(), sizes.end()}), 4, all) == sizes);
}

TEST_CASE("a blend takes extreme weights and numbers") {
  const Blend blend = blend_of({1e30, 1e-300, 1e30});
  CHECK(counts_in(blend, 3, Blend::kMostDraws) ==
        PartCounts{Blend::kMostDraws / 2, 0, Blend::kMostDraws / 2});
  CHECK(counts_in(blend_of({5e-324, 5e-324}), 2, 10) == PartCounts{5, 5});
}

TEST_CASE("a blend has no period that gives a rank only one part") {
  const Blend blend = blend_of({1, 1});
  std::size_t of_second = 0;
  for (std::int64_t number = 0; number < 2000; number += 2) of_second += blend.at(number).part;
  CHECK(of_second > 430);
  CHECK(of_second < 570);
}

}  // namespace
}  // namespace stoker
