#include "pipeline/order/sampler.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <vector>

#include "pipeline/order/subset.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/sampler.hpp"

namespace stoker {
namespace {

using Order = std::vector<std::int64_t>;

Order first_of(const Sampler& sampler, std::int64_t epoch, std::int64_t count) {
  Order order;
  for (std::int64_t position = 0; position < count; ++position) {
    order.push_back(sampler.at({epoch, position}));
  }
  return order;
}

bool is_permutation(const Order& order) {
  std::vector<bool> seen(order.size());
  for (const std::int64_t sample : order) seen.at(static_cast<std::size_t>(sample)) = true;
  return std::count(seen.begin(), seen.end(), true) == std::ssize(order);
}

TEST_CASE("an epoch has every sample once, at every size around a power of two") {
  for (std::int64_t power = 1; power <= 1 << 17; power *= 2) {
    for (std::int64_t size = std::max<std::int64_t>(1, power - 2); size <= power + 2; ++size) {
      CAPTURE(size);
      CHECK(is_permutation(first_of(sampler_of(size, true, 3), size % 5, size)));
    }
  }
}

TEST_CASE("many places at once give the samples that each gives alone") {
  for (const std::int64_t size : {1, 2, 257, 4096, 100'000}) {
    const Sampler sampler = sampler_of(size, /*shuffle=*/true, 7);
    std::vector<Place> places;
    for (std::int64_t i = 0; i < std::min<std::int64_t>(size, 1500); ++i) places.push_back({3, i});
    Order alone = first_of(sampler, 3, std::ssize(places));
    CHECK(sampler.at_each(places) == alone);
    places.push_back({4, 0});
    alone.push_back(sampler.at({4, 0}));
    CHECK(sampler.at_each(places) == alone);
  }
}

TEST_CASE("runs of places give the samples that each gives alone, with blocks and windows") {
  for (const std::int64_t size : {1, 7, 48, 49, 1000}) {
    for (const std::int64_t block : {1, 3, 8, 200}) {
      for (const std::int64_t window : {0, 1, 3, 6}) {
        const Sampler sampler({.subset = std::make_shared<Subset>(SubsetSpec(), size),
                               .shuffle = true,
                               .block = block,
                               .window = window});
        for (const std::int64_t stride : {1, 2}) {
          std::vector<Place> places;
          Order alone;
          for (std::int64_t position = size / 5; position < size; position += stride) {
            alone.push_back(sampler.at(places.emplace_back(Place{block, position})));
          }
          CAPTURE(size, block, window, stride);
          CHECK(sampler.at_each(places) == alone);
        }
      }
    }
  }
}

TEST_CASE("without shuffling, the order is the source's") {
  CHECK(first_of(sampler_of(5, false, 9), 7, 5) == Order{0, 1, 2, 3, 4});
}

TEST_CASE("neighbouring seeds and epochs share no order") {
  std::set<Order> orders;
  for (unsigned seed = 0; seed < 20; ++seed) {
    for (int epoch = 0; epoch < 20; ++epoch) {
      orders.insert(first_of(sampler_of(30, true, seed), epoch, 30));
    }
  }
  CHECK(orders.size() == 400);
}

TEST_CASE("every order of a few samples is as likely as any other") {
  // The last column is chi-squared at p = 0.001.
  for (const auto& [size, orders, limit] : {std::tuple{3, 6U, 20.5}, {4, 24U, 49.7}}) {
    constexpr int each = 500;
    const Sampler sampler = sampler_of(size, true, 1);
    std::map<Order, double> counts;
    for (unsigned epoch = 0; epoch < orders * each; ++epoch) {
      ++counts[first_of(sampler, epoch, size)];
    }
    double unevenness = 0;
    for (const auto& [order, count] : counts) unevenness += (count - each) * (count - each) / each;
    CHECK(counts.size() == orders);
    CHECK(unevenness < limit);
  }
}

TEST_CASE("a batch from a sorted source has as many classes as a random draw") {
  // 1,000 classes of 1,281 samples. 256 independent draws give 225.9 classes, give or take 4.7.
  const Order order = first_of(sampler_of(1'281'000, true, 0), 0, 256 * 100);
  std::set<std::pair<std::size_t, std::int64_t>> classes;
  for (std::size_t i = 0; i < order.size(); ++i) classes.emplace(i / 256, order[i] / 1281);
  CHECK(std::abs((static_cast<double>(classes.size()) / 100) - 225.9) < 2);
}

TEST_CASE("replacements cover the source, and differ by place and attempt") {
  std::set<std::int64_t> few;
  std::set<std::int64_t> many;
  for (int i = 0; i < 125; ++i) {
    const Place place{i % 5, i / 5 % 5};
    few.insert(sampler_of(5, false, 0).replacement(place, i / 25));
    many.insert(sampler_of(std::int64_t{1} << 40, false, 0).replacement(place, i / 25));
  }
  CHECK(few == std::set<std::int64_t>{0, 1, 2, 3, 4});
  CHECK(many.size() == 125);
}

TEST_CASE("orders are those of earlier releases") {
  CHECK(first_of(sampler_of(10, true, 42), 0, 10) == Order{2, 4, 5, 1, 9, 7, 3, 6, 8, 0});
  CHECK(first_of(sampler_of(1'281'167, true, 42), 89, 4) == Order{479207, 938278, 926572, 40695});
  constexpr std::int64_t huge = std::int64_t{1} << 40;
  CHECK(sampler_of(huge + 1, true, 7).at({3, huge}) == 430486693083);
  CHECK(sampler_of(1000, true, 42).replacement({1, 5}, 1) == 592);
  CHECK(sampler_of(1000, true, 42).replacement({1, 5}, 2) == 924);
}

}  // namespace
}  // namespace stoker
