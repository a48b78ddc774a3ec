#include "core/token_batcher.hpp"

#include <algorithm>

namespace stoker {
namespace {

/// The loader runs ahead of its caller, at times by an epoch.
constexpr std::size_t kRecentWindows = 4;

std::size_t batches_before(const TokenWindow& window, std::int64_t taken) {
  return to_size(std::ranges::upper_bound(window.ends, taken) - window.ends.begin());
}

}  // namespace

TokenBatcher::TokenBatcher(Sampler sampler, TokenCount count, const Settings& settings)
    : sampler_(std::move(sampler)), count_(std::move(count)), settings_(settings) {}

TokenWindow TokenBatcher::plan(Place first) const {
  std::vector<std::int64_t> samples(
      to_size(std::min(settings_.window, sampler_.size() - first.position)));
  Place place = first;
  for (std::int64_t& sample : samples) {
    sample = sampler_.at(place);
    ++place.position;
  }
  TokenWindow window = TokenWindow::plan(count_, samples);
  if (!settings_.shuffle) return window;
  const std::uint64_t key = Hash().add(settings_.seed).add("batches").value();
  return window.shuffled(Random(key, first.epoch, first.position).bits());
}

TokenBatcher::Window TokenBatcher::window_at(Place place) const {
  place.position -= place.position % settings_.window;
  const std::scoped_lock lock(mutex_);
  for (const auto& [first, window] : recent_) {
    if (first == place) return window;
  }
  if (recent_.size() == kRecentWindows) recent_.pop_front();
  return recent_.emplace_back(place, std::make_shared<const TokenWindow>(plan(place))).second;
}

// One for each rank, or as many as the epoch still has.
std::vector<TokenBatcher::Planned> TokenBatcher::next_batches(Cursor cursor) const {
  std::vector<Planned> batches;
  while (std::ssize(batches) < settings_.world && cursor.position < sampler_.size()) {
    const Window window = window_at({cursor.epoch, cursor.position});
    const std::int64_t taken = cursor.position % settings_.window;
    batches.push_back(
        {window, cursor.position - taken, window->batch(batches_before(*window, taken))});
    cursor.position += std::ssize(batches.back().offsets);
  }
  return batches;
}

bool TokenBatcher::is_between_batches(Cursor cursor) const {
  if (cursor.position < 0) return false;
  const std::int64_t taken = cursor.position % settings_.window;
  return taken == 0 ||
         std::ranges::binary_search(window_at({cursor.epoch, cursor.position})->ends, taken);
}

bool TokenBatcher::has_step(Cursor cursor) const {
  const std::int64_t left = sampler_.size() - cursor.position;
  if (!settings_.discard) return left > 0;
  return left > (settings_.world - 1) * settings_.most_rows ||
         std::ssize(next_batches(cursor)) == settings_.world;
}

std::int64_t TokenBatcher::steps_left(Cursor cursor) const {
  const Place from{cursor.epoch, cursor.position};
  std::unique_lock lock(mutex_);
  if (!counted_ || counted_->first != from) {
    lock.unlock();  // Loading goes on meanwhile.
    std::int64_t batches = 0;
    for (std::int64_t position = from.position; position < sampler_.size();) {
      const std::int64_t taken = position % settings_.window;
      const TokenWindow window = plan({from.epoch, position - taken});
      batches += static_cast<std::int64_t>(window.ends.size() - batches_before(window, taken));
      position += settings_.window - taken;
    }
    lock.lock();
    counted_ = {from, batches};
  }
  return (counted_->second + (settings_.discard ? 0 : settings_.world - 1)) / settings_.world;
}

Step TokenBatcher::step(Cursor cursor) const {
  const std::vector<Planned> batches = next_batches(cursor);

  // At the end of an epoch there may be fewer batches than ranks, and several ranks share each.
  const std::size_t number = to_size(settings_.rank) % batches.size();
  const std::size_t turn = to_size(settings_.rank) / batches.size();
  const std::size_t sharers = ((to_size(settings_.world) - number - 1) / batches.size()) + 1;
  const Planned& mine = batches[number];

  Step step;
  step.at = cursor;
  for (std::size_t row = turn; row < mine.offsets.size(); row += sharers) {
    step.places.push_back({cursor.epoch, mine.first + mine.offsets[row]});
  }
  step.padding = step.places.empty() ? 1 : 0;
  if (!step.places.empty()) step.fits = fits_for(step.places);
  step.next = {cursor.epoch, cursor.step + 1, cursor.position};
  for (const Planned& batch : batches) step.next.position += std::ssize(batch.offsets);
  if (!has_step(step.next)) step.next = {cursor.epoch + 1, 0, 0};
  return step;
}

// Few batches have a bad sample, so their widths are looked up only then.
Fits TokenBatcher::fits_for(const std::vector<Place>& places) const {
  return [this, places, samples = std::vector<std::int64_t>(),
          widest = std::vector<std::int64_t>()](std::size_t row, std::int64_t sample) mutable {
    if (samples.empty()) {
      for (const Place place : places) samples.push_back(sampler_.at(place));
      widest = count_.widest(samples);
    }
    return count_.can_replace(sample, samples[row], widest);
  };
}

}  // namespace stoker
