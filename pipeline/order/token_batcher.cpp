#include "pipeline/order/token_batcher.hpp"

#include <algorithm>
#include <numeric>

namespace stoker {
namespace {

/// How many planned windows are kept. The loader may be a whole epoch ahead of its caller.
constexpr std::size_t kRecentWindows = 4;

/// Outlines are small, so enough are kept for all the steps between the loader and its caller.
constexpr std::size_t kMostOutlines = 4096;
constexpr std::size_t kMostOutlinedBatches = std::size_t{1} << 21U;

/// Up to this many ranks, each has batches in nearly every window, and so plans them all in full.
constexpr int kFewRanks = 256;

/// Samples are looked up this many at a time, which fits the processor's cache.
constexpr std::int64_t kPlacesAtOnce = 1024;

/// A windowed shuffle is fast only with several places for each of its tracks.
constexpr std::int64_t kPlacesForTrack = 64;

std::size_t batches_before(const TokenWindow& window, std::int64_t taken) {
  return to_size(std::ranges::upper_bound(window.ends, taken) - window.ends.begin());
}

/// Returns the batch that each rank takes its rows from, given the number of rows in each batch. At
/// the end of an epoch there may be fewer batches than ranks, and then ranks share a batch.
std::vector<std::size_t> assign_ranks(std::span<const std::size_t> rows, std::size_t world) {
  std::vector<std::size_t> numbers(world);
  std::vector<std::size_t> sharers(rows.size());
  for (std::size_t rank = 0; rank < world; ++rank) {
    numbers[rank] = rank % rows.size();
    ++sharers[numbers[rank]];
  }
  // If a batch has more ranks than rows, move the extra ranks to batches that have rows to spare.
  std::size_t spare = 0;
  for (std::size_t rank = rows.size(); rank < world; ++rank) {
    if (rank / rows.size() < rows[numbers[rank]]) continue;
    while (spare < rows.size() && sharers[spare] >= rows[spare]) ++spare;
    if (spare == rows.size()) break;
    numbers[rank] = spare;
    ++sharers[spare];
  }
  return numbers;
}

}  // namespace

TokenBatcher::TokenBatcher(Sampler sampler, TokenCount count, const Settings& settings)
    : sampler_(std::move(sampler)), count_(std::move(count)), settings_(settings) {}

TokenWindow TokenBatcher::plan(Place first, bool with_offsets) const {
  const std::int64_t end = std::min(first.position + settings_.window, sampler_.size());
  std::vector<std::int64_t> samples;
  samples.reserve(to_size(end - first.position));
  const std::int64_t at_once = std::max(kPlacesAtOnce, kPlacesForTrack * sampler_.tracks());
  std::vector<Place> places;
  for (std::int64_t position = first.position; position < end;) {
    places.resize(to_size(std::min(at_once, end - position)));
    for (Place& place : places) place = {first.epoch, position++};
    const std::vector<std::int64_t> some = sampler_.at_each(places);
    samples.insert(samples.end(), some.begin(), some.end());
  }
  TokenWindow window =
      with_offsets ? TokenWindow::plan(count_, samples) : TokenWindow::outline(count_, samples);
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
  return recent_.emplace_back(place, std::make_shared<const TokenWindow>(plan(place, true))).second;
}

TokenBatcher::Window TokenBatcher::outline_at(Place place) const {
  place.position -= place.position % settings_.window;
  std::unique_lock lock(mutex_);
  const auto known = std::ranges::find(outlines_, place, &std::pair<Place, Window>::first);
  if (known != outlines_.end()) return known->second;
  lock.unlock();
  const Window outline = std::make_shared<const TokenWindow>(
      settings_.world > kFewRanks ? plan(place, false) : TokenWindow{{}, window_at(place)->ends});
  lock.lock();
  while (outlines_.size() >= kMostOutlines ||
         (outlines_.size() > kRecentWindows && outlined_batches_ > kMostOutlinedBatches)) {
    outlined_batches_ -= outlines_.back().second->ends.size();
    outlines_.pop_back();
  }
  outlined_batches_ += outline->ends.size();
  return outlines_.emplace_front(place, outline).second;
}

// Returns one batch for each rank, or as many as the epoch still has.
std::vector<TokenBatcher::Planned> TokenBatcher::next_batches(Cursor cursor) const {
  std::vector<Planned> batches;
  const std::size_t world = to_size(settings_.world);
  while (batches.size() < world && cursor.position < sampler_.size()) {
    const Window window = outline_at({cursor.epoch, cursor.position});
    const std::int64_t taken = cursor.position % settings_.window;
    const std::int64_t first = cursor.position - taken;
    for (std::size_t number = batches_before(*window, taken);
         number < window->ends.size() && batches.size() < world; ++number) {
      batches.push_back({first, number, window->rows(number)});
      cursor.position += window->rows(number);
    }
  }
  return batches;
}

bool TokenBatcher::is_between_batches(Cursor cursor) const {
  if (cursor.position < 0) return false;
  const std::int64_t taken = cursor.position % settings_.window;
  return taken == 0 ||
         std::ranges::binary_search(outline_at({cursor.epoch, cursor.position})->ends, taken);
}

bool TokenBatcher::has_step(Cursor cursor) const {
  const std::int64_t left = sampler_.size() - cursor.position;
  if (!settings_.discard) return left > 0;
  return left > (settings_.world - 1) * settings_.most_rows ||
         std::ssize(next_batches(cursor)) == settings_.world;
}

std::optional<Cursor> TokenBatcher::settle(Cursor cursor) const {
  if (has_step(cursor)) return cursor;
  const Cursor next = start(cursor.epoch + 1, cursor);
  return has_step(next) ? std::optional(next) : std::nullopt;
}

std::int64_t TokenBatcher::steps_left(Cursor cursor) const {
  const Place from{cursor.epoch, cursor.position};
  std::unique_lock lock(mutex_);
  if (!counted_ || counted_->first != from) {
    lock.unlock();  // Loading goes on meanwhile.
    std::int64_t batches = 0;
    for (std::int64_t position = from.position; position < sampler_.size();) {
      const std::int64_t taken = position % settings_.window;
      const TokenWindow window = plan({from.epoch, position - taken}, false);
      batches += static_cast<std::int64_t>(window.ends.size() - batches_before(window, taken));
      position += settings_.window - taken;
    }
    lock.lock();
    counted_ = {from, batches};
  }
  return (counted_->second + (settings_.discard ? 0 : settings_.world - 1)) / settings_.world;
}

// Returns how many of the next batches this step takes. It leaves some for the last step if that
// would otherwise have fewer rows than ranks, provided that this step still has enough.
std::size_t TokenBatcher::batches_to_take(Cursor cursor, std::span<const std::size_t> rows) const {
  std::size_t now = std::accumulate(rows.begin(), rows.end(), std::size_t{0});
  std::size_t later = to_size(sampler_.size() - cursor.position) - now;
  if (settings_.discard || later == 0) return rows.size();
  const std::size_t world = to_size(settings_.world);
  std::size_t taken = rows.size();
  while (later < world && taken > 0) {
    --taken;
    now -= rows[taken];
    later += rows[taken];
  }
  return now >= world ? taken : rows.size();
}

Step TokenBatcher::step(Cursor cursor) const {
  std::vector<Planned> batches = next_batches(cursor);
  std::vector<std::size_t> rows(batches.size());
  std::ranges::transform(batches, rows.begin(), &Planned::rows);
  rows.resize(batches_to_take(cursor, rows));
  batches.resize(rows.size());

  const std::vector<std::size_t> numbers = assign_ranks(rows, to_size(settings_.world));
  const std::size_t number = numbers[to_size(settings_.rank)];
  const auto first_row =
      to_size(std::count(numbers.begin(), numbers.begin() + settings_.rank, number));
  const auto sharers = to_size(std::ranges::count(numbers, number));
  const Planned& mine = batches[number];
  const Window window = window_at({cursor.epoch, mine.first});
  const std::span<const std::uint32_t> offsets = window->batch(mine.number);

  Step step;
  step.at = cursor;
  for (std::size_t row = first_row; row < offsets.size(); row += sharers) {
    step.places.push_back({cursor.epoch, mine.first + offsets[row]});
  }
  step.padding = step.places.empty() ? 1 : 0;
  if (!step.places.empty()) step.fits = fits_for(step.places);
  step.next = {cursor.epoch, cursor.step + 1, cursor.position};
  for (const Planned& batch : batches) step.next.position += static_cast<std::int64_t>(batch.rows);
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
