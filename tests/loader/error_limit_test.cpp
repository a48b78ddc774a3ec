#include "loader/session/error_limit.hpp"

#include <algorithm>
#include <random>

#include "tests/support/catch.hpp"

namespace stoker {
namespace {

/// Deals an epoch to ranks in batches of 20. Returns how many of them object.
int ranks_that_object(const std::vector<char>& is_bad, int world, bool shuffle) {
  constexpr std::size_t kRows = 20;
  PipelineSpec spec;
  spec.order.shuffle = shuffle;
  std::vector ranks(static_cast<std::size_t>(world), ErrorLimit(spec, std::ssize(is_bad), world));
  std::vector<bool> objects(ranks.size());
  const std::vector<std::int64_t> index(kRows);
  for (std::size_t batch = 0; batch < is_bad.size() / kRows; ++batch) {
    std::vector<BadSample> errors;
    for (std::size_t row = 0; row < kRows; ++row) {
      if (is_bad[(batch * kRows) + row] == 0) continue;
      // The first replacement is bad too, which is not another bad row.
      errors.insert(errors.end(), 2, {static_cast<std::int64_t>(row), 0, ""});
    }
    if (ranks[batch % ranks.size()].add(index, errors)) objects[batch % ranks.size()] = true;
  }
  return static_cast<int>(std::ranges::count(objects, true));
}

/// The bad samples come first.
std::vector<char> epoch_with(std::size_t bad, std::size_t samples) {
  std::vector<char> is_bad(samples);
  std::fill_n(is_bad.begin(), bad, 1);
  return is_bad;
}

TEST_CASE("data at the error limit passes every epoch at every world size") {
  const int world = GENERATE(1, 2, 8, 50, 200);
  const auto [bad, samples] =
      GENERATE(table<std::size_t, std::size_t>({{100, 4000}, {200, 20'000}}));
  std::vector<char> is_bad = epoch_with(bad, samples);
  CHECK(ranks_that_object(is_bad, world, /*shuffle=*/false) == 0);
  std::mt19937 random(static_cast<unsigned>(world));
  for (int epoch = 0; epoch < 30; ++epoch) {
    std::ranges::shuffle(is_bad, random);
    REQUIRE(ranks_that_object(is_bad, world, /*shuffle=*/true) == 0);
  }
}

TEST_CASE("data past the error limit is stopped in its first epoch") {
  const auto [world, bad] =
      GENERATE(table<int, std::size_t>({{1, 201}, {2, 420}, {8, 800}, {50, 2000}, {200, 4000}}));
  const bool shuffle = GENERATE(false, true);
  std::vector<char> is_bad = epoch_with(bad, 20'000);
  std::mt19937 random(static_cast<unsigned>(world));
  std::ranges::shuffle(is_bad, random);
  CAPTURE(world, shuffle);
  CHECK(ranks_that_object(is_bad, world, shuffle) > world / 2);
}

}  // namespace
}  // namespace stoker
