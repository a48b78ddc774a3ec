#include "loader/session/part_tally.hpp"

#include <algorithm>
#include <numeric>

#include "base/tensor/shape.hpp"

namespace stoker {

PartTally::PartTally(std::vector<std::int64_t> starts, const DeferredState& state)
    : starts_(std::move(starts)), samples_(starts_.size()), reached_(state.parts) {}

void PartTally::add(std::span<const std::int64_t> index, const DeferredState& after) {
  if (starts_.empty()) return;
  const std::scoped_lock lock(mutex_);
  for (const std::int64_t sample : index) {
    if (sample < 0) continue;
    ++samples_[to_size(std::ranges::upper_bound(starts_, sample) - starts_.begin() - 1)];
  }
  reached_ = after.parts;
}

std::vector<PartStats> PartTally::report() const {
  if (starts_.empty()) return {};
  const std::scoped_lock lock(mutex_);
  const auto ratio = [](std::int64_t part, std::int64_t whole) {
    return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
  };
  const std::int64_t all = std::reduce(samples_.begin(), samples_.end());
  const std::vector<PartState> reached = reached_();
  std::vector<PartStats> parts;
  parts.reserve(samples_.size());
  for (std::size_t part = 0; part < samples_.size(); ++part) {
    parts.push_back({reached[part].name, samples_[part], ratio(samples_[part], all),
                     ratio(reached[part].taken, reached[part].samples)});
  }
  return parts;
}

}  // namespace stoker
