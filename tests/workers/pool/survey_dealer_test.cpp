#include "workers/pool/survey_dealer.hpp"

#include <algorithm>

#include "stoker/random.hpp"
#include "tests/support/catch.hpp"

TEST_CASE("every sample of a survey is answered once, and only a deadly one is given up on") {
  constexpr int kWorkers = 4;
  constexpr std::int64_t kSamples = 3000;
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    stoker::Random random(seed, 0, 0);
    const std::int64_t deadly = seed % 2 == 0 ? -1 : random.below(kSamples);
    stoker::SurveyDealer dealer(kWorkers, {0, 0, kSamples});
    std::vector<std::optional<stoker::SurveyRange>> held(kWorkers);
    std::vector<int> answers(kSamples);
    std::optional<std::int64_t> lost;
    for (int turn = 0; turn < 100'000 && !lost && dealer.answered() < kSamples; ++turn) {
      const auto worker = static_cast<int>(random.below(kWorkers));
      auto& range = held[static_cast<std::size_t>(worker)];
      REQUIRE(dealer.busy(worker) == range.has_value());
      if (!range) {
        range = dealer.deal(worker, turn * 0.002);
        continue;
      }
      const bool by_chance = range->end - range->begin > 1 && random.below(10) == 0;
      if (by_chance || (range->begin <= deadly && deadly < range->end)) {
        lost = dealer.lose(worker);
      } else {
        REQUIRE(dealer.finish(worker, turn * 0.002));
        std::for_each(answers.begin() + range->begin, answers.begin() + range->end,
                      [](int& count) { ++count; });
      }
      range.reset();
    }
    CHECK(lost.value_or(-1) == deadly);
    if (!lost) CHECK(std::ranges::count(answers, 1) == kSamples);
  }
}
