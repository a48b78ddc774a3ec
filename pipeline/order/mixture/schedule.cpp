#include "pipeline/order/mixture/schedule.hpp"

#include <algorithm>

#include "base/math/random.hpp"

namespace stoker {

Schedule::Schedule(const Mixture& mixture, std::span<const std::int64_t> sizes,
                   std::uint64_t seed) {
  const std::vector<Mixture::Part>& parts = mixture.parts;
  std::vector<Blend::Share> shares;
  shares.reserve(parts.size());
  for (std::size_t part = 0; part < parts.size(); ++part) {
    shares.push_back({parts[part].weight.value_or(static_cast<double>(sizes[part])),
                      Hash().add(seed).add("blend").add(parts[part].name).value()});
  }
  stages_.push_back({0, Blend(shares), std::vector<std::int64_t>(parts.size())});
  for (const Mixture::Stage& stage : mixture.stages) {
    for (std::size_t part = 0; part < parts.size(); ++part) {
      shares[part].weight = stage.weights.at(parts[part].name);
    }
    stages_.push_back({stage.start, Blend(shares), counts(stage.start)});
  }
}

const Schedule::Stage& Schedule::stage_at(std::int64_t number) const {
  return *std::prev(std::ranges::upper_bound(stages_, number, {}, &Stage::start));
}

Blend::Draw Schedule::at(std::int64_t number) const {
  const Stage& stage = stage_at(number);
  Blend::Draw draw = stage.blend.at(number - stage.start);
  draw.earlier += stage.counts_before[draw.part];
  return draw;
}

std::vector<std::int64_t> Schedule::counts(std::int64_t draws) const {
  const Stage& stage = stage_at(draws);
  std::vector<std::int64_t> counts = stage.counts_before;
  stage.blend.count(draws - stage.start, counts);
  return counts;
}

}  // namespace stoker
