#include "pipeline/order/sampler.hpp"

#include <algorithm>

#include "base/math/permutation.hpp"
#include "base/math/random.hpp"
#include "pipeline/order/subset.hpp"
#include "pipeline/order/window_shuffle.hpp"

namespace stoker {
namespace {

// Limits on the search for a replacement. If few samples fit, it keeps finding the same bad ones.
constexpr int kMostAttemptsToFit = 16;
constexpr int kDrawsToFit = 4096;

Random draws_for(std::uint64_t key, Place place, int attempt) {
  return {Hash().add(key).add(static_cast<std::uint64_t>(attempt)).value(), place.epoch,
          place.position};
}

}  // namespace

Sampler::Sampler(Settings settings)
    : settings_(std::move(settings)),
      size_(settings_.subset->size()),
      order_key_(Hash().add(settings_.seed).add("order").value()),
      replacement_key_(Hash().add(settings_.seed).add("replacement").value()),
      weights_key_(Hash().add(settings_.seed).add("weights").value()) {
  if (settings_.window == 0) return;
  windows_ = std::make_shared<const WindowedBlockShuffle>(
      WindowedBlockShuffle::Settings{size_, settings_.block, settings_.window, settings_.seed});
}

std::int64_t Sampler::tracks() const { return windows_ ? windows_->tracks() : 1; }

double Sampler::along_tracks(std::int64_t position) const {
  return windows_->along_tracks(position);
}

std::int64_t Sampler::window_size() const {
  return windows_ ? windows_->window_size() : settings_.block;
}

std::int64_t Sampler::window_start(Place place) const {
  if (!windows_ || place.position < 0) return place.position / settings_.block * settings_.block;
  return windows_->window_start(key_of(place.epoch), place.position);
}

std::uint64_t Sampler::key_of(std::int64_t epoch) const {
  return Hash().add(order_key_).add(static_cast<std::uint64_t>(epoch)).value();
}

std::int64_t Sampler::shuffled_position(Place place) const {
  if (!settings_.shuffle) return place.position;
  const std::uint64_t key = key_of(place.epoch);
  if (windows_) return windows_->at(key, place.position);
  const std::int64_t block = settings_.block;
  const std::int64_t whole_blocks = size_ / block;
  std::int64_t position = place.position;
  // The short block at the end goes between any two of the others.
  if (const std::int64_t rest = size_ % block; rest > 0) {
    const std::int64_t past = position - (Random(key, 0, 0).below(whole_blocks + 1) * block);
    if (past >= 0 && past < rest) return (whole_blocks * block) + past;
    if (past >= 0) position -= rest;
  }
  return (permute(key, whole_blocks, position / block) * block) + (position % block);
}

// Stratified sampling: the total weight is cut into equal intervals, and each position draws from
// its own. Neighbouring positions get neighbouring members, so blocks are still read in order.
std::int64_t Sampler::sample_for(std::int64_t epoch, std::int64_t shuffled) const {
  if (!settings_.weight_ends) return settings_.subset->at(shuffled);
  const std::vector<double>& ends = *settings_.weight_ends;
  const double share =
      (static_cast<double>(shuffled) + Random(weights_key_, epoch, shuffled).uniform()) /
      static_cast<double>(size_);
  auto found = std::ranges::upper_bound(ends, share * ends.back());
  // Rounding can reach the very end, and the last members may weigh nothing.
  if (found == ends.end()) found = std::ranges::lower_bound(ends, ends.back());
  return settings_.subset->at(found - ends.begin());
}

std::int64_t Sampler::at(Place place) const {
  return sample_for(place.epoch, shuffled_position(place));
}

std::vector<std::int64_t> Sampler::at_each(std::span<const Place> places) const {
  std::vector<std::int64_t> samples(places.size());
  const auto is_of_first_epoch = [&](Place place) { return place.epoch == places[0].epoch; };
  if (places.empty() || !std::ranges::all_of(places, is_of_first_epoch)) {
    std::ranges::transform(places, samples.begin(), [&](Place place) { return at(place); });
    return samples;
  }
  const auto has_gap = [](Place one, Place next) { return next.position != one.position + 1; };
  if (!settings_.shuffle || (!windows_ && settings_.block == 1)) {
    std::ranges::transform(places, samples.begin(), &Place::position);
    if (settings_.shuffle) permute(key_of(places[0].epoch), size_, samples);
  } else if (windows_ && std::ranges::adjacent_find(places, has_gap) == places.end()) {
    windows_->fill(key_of(places[0].epoch), places[0].position, samples);
  } else {
    for (std::size_t i = 0; i < places.size(); ++i) {
      const std::int64_t next = i == 0 ? 0 : samples[i - 1] + 1;
      const bool is_in_same_block = !windows_ && next % settings_.block != 0 && next != size_ &&
                                    !has_gap(places[i - 1], places[i]);
      samples[i] = is_in_same_block ? next : shuffled_position(places[i]);
    }
  }
  const Subset& subset = *settings_.subset;
  const bool is_whole = subset.identity().empty() && subset.at(size_ - 1) == size_ - 1;
  if (is_whole && !settings_.weight_ends) return samples;
  for (std::int64_t& shuffled : samples) shuffled = sample_for(places[0].epoch, shuffled);
  return samples;
}

std::int64_t Sampler::replacement(Place place, int attempt) const {
  return sample_for(place.epoch, draws_for(replacement_key_, place, attempt).below(size_));
}

std::optional<std::int64_t> Sampler::replacement(
    Place place, int attempt, const std::function<bool(std::int64_t)>& fits) const {
  if (attempt > kMostAttemptsToFit) return std::nullopt;
  const std::int64_t bad = at(place);
  Random random = draws_for(replacement_key_, place, attempt);
  for (int draw = 0; draw < kDrawsToFit; ++draw) {
    const std::int64_t sample = sample_for(place.epoch, random.below(size_));
    if (sample != bad && fits(sample)) return sample;
  }
  return std::nullopt;
}

}  // namespace stoker
