#include "pipeline/order/shape_batcher.hpp"

#include <algorithm>
#include <numeric>

#include "base/math/random.hpp"
#include "base/tensor/shape.hpp"
#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

/// The loader's thread may be an epoch ahead of the one that takes the batches.
constexpr std::size_t kSortedEpochs = 2;

constexpr std::int64_t kPlacesPerCheck = 4096;
constexpr int kMostFromGroup = 64;

Cursor in_group(std::int64_t taken) { return {0, 0, taken}; }

}  // namespace

ShapeBatcher::ShapeBatcher(Sampler sampler, std::span<const GroupNumber> groups, Settings settings)
    : sampler_(std::move(sampler)),
      groups_(groups),
      settings_(std::move(settings)),
      origins_{Counts(settings_.groups)} {}

ShapeBatcher::Epoch ShapeBatcher::sorted(std::int64_t epoch) const {
  const auto find = [&]() -> Epoch {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(recent_, epoch, &std::pair<std::int64_t, Epoch>::first);
    return found == recent_.end() ? nullptr : found->second;
  };
  if (Epoch found = find()) return found;
  const std::scoped_lock sorting(sorting_);
  if (Epoch found = find()) return found;

  std::vector<Members> members(settings_.groups);
  for (std::size_t group = 0; group < settings_.totals.size(); ++group) {
    members[group].reserve(to_size(settings_.totals[group]));
  }
  std::vector<Place> places;
  for (std::int64_t first = 0; first < positions(); first += kPlacesPerCheck) {
    places.clear();
    for (std::int64_t at = first; at < std::min(first + kPlacesPerCheck, positions()); ++at) {
      places.push_back({epoch, at});
    }
    auto position = static_cast<std::uint32_t>(first);
    for (const std::int64_t sample : sampler_.at_each(places)) {
      members.at(groups_[to_size(sample)]).push_back(position++);
    }
  }
  const std::scoped_lock lock(mutex_);
  if (recent_.size() == kSortedEpochs) recent_.pop_front();
  return recent_.emplace_back(epoch, std::make_shared<std::vector<Members>>(std::move(members)))
      .second;
}

ShapeBatcher::Counts ShapeBatcher::totals_in(std::int64_t epoch) const {
  if (!settings_.totals.empty()) return settings_.totals;
  const Epoch groups = sorted(epoch);
  Counts totals;
  for (const Members& members : *groups) totals.push_back(std::ssize(members));
  return totals;
}

FixedBatcher ShapeBatcher::turns_of(std::int64_t total) const {
  FixedBatcher::Settings batching = settings_.batching;
  batching.positions = total;
  return FixedBatcher(batching);
}

// A random sample of the turn, so that a small group's turn may come at any time in the epoch.
std::int64_t ShapeBatcher::key_of(std::int64_t epoch, const Members& members,
                                  std::int64_t taken) const {
  const std::uint32_t first = members[to_size(taken)];
  if (!settings_.shuffle) return first;
  const std::int64_t covered = turns_of(std::ssize(members)).covered_by(in_group(taken));
  const std::uint64_t draw = Hash().add(settings_.seed).add(to_size(epoch)).add(first).value();
  return members[to_size(taken) + (draw % to_size(covered))];
}

std::int64_t ShapeBatcher::taken_below(Cursor cursor, const Members& members,
                                       std::int64_t origin) const {
  const FixedBatcher batcher = turns_of(std::ssize(members));
  const std::int64_t turns = batcher.steps_left(in_group(origin));
  const auto taken_after = [&](std::int64_t done) {
    // All turns but the last two are whole.
    const std::int64_t whole = std::min(done, std::max<std::int64_t>(turns - 2, 0));
    std::int64_t taken = origin + (whole * most_rows() * settings_.batching.world);
    for (; done > whole; --done) taken += batcher.covered_by(in_group(taken));
    return taken;
  };
  std::int64_t done = 0;
  for (std::int64_t most = turns; done < most;) {
    const std::int64_t middle = std::midpoint(done, most);
    if (key_of(cursor.epoch, members, taken_after(middle)) < cursor.frontier) {
      done = middle + 1;
    } else {
      most = middle;
    }
  }
  return taken_after(done);
}

ShapeBatcher::Counts ShapeBatcher::taken_at(Cursor cursor) const {
  Counts taken;
  {
    const std::scoped_lock lock(mutex_);
    taken = origins_.at(to_size(cursor.origin));
  }
  if (cursor.frontier == 0) return taken;
  const Epoch groups = sorted(cursor.epoch);
  for (std::size_t group = 0; group < taken.size(); ++group) {
    taken[group] = taken_below(cursor, (*groups)[group], taken[group]);
  }
  return taken;
}

std::int64_t ShapeBatcher::steps_left(Cursor cursor) const {
  const Counts totals = totals_in(cursor.epoch);
  const Counts taken = taken_at(cursor);
  std::int64_t steps = 0;
  for (std::size_t group = 0; group < totals.size(); ++group) {
    steps += turns_of(totals[group]).steps_left(in_group(taken[group]));
  }
  return steps;
}

std::optional<Cursor> ShapeBatcher::settle(Cursor cursor) const {
  // `step` gives a frontier only to a cursor that has a step.
  if (cursor.frontier > 0 || steps_left(cursor) > 0) return cursor;
  const Cursor next = start(cursor.epoch + 1, cursor);
  return steps_left(next) > 0 ? std::optional(next) : std::nullopt;
}

Cursor ShapeBatcher::cursor_of(const State& state) const {
  if (state.position <= 0) return Batcher::cursor_of(state);
  const Counts& taken = state.groups;
  const auto is_within = [](std::int64_t count, std::int64_t total) {
    return count >= 0 && count <= total;
  };
  if (!std::ranges::equal(taken, totals_in(state.epoch), is_within) ||
      std::reduce(taken.begin(), taken.end()) != state.position) {
    throw PipelineError(fmt::format(
        R"(the state's "groups" are not what the {} groups of batch_shapes can have given at )"
        "position {}",
        settings_.groups, state.position));
  }
  const std::scoped_lock lock(mutex_);
  const std::int64_t origin = std::ranges::find(origins_, taken) - origins_.begin();
  if (origin == std::ssize(origins_)) origins_.push_back(taken);
  return {state.epoch, state.step, state.position, origin};
}

void ShapeBatcher::complete(const Cursor& cursor, DeferredState& state) const {
  if (cursor.position > 0) state.without_parts.groups = taken_at(cursor);
}

Step ShapeBatcher::turn(std::int64_t epoch, const Members& members, std::int64_t taken) const {
  const FixedBatcher batcher = turns_of(std::ssize(members));
  Step step = batcher.step(in_group(taken));
  const std::span own =
      std::span(members).subspan(to_size(taken), to_size(batcher.covered_by(in_group(taken))));
  // Ranks take slices. In the order of the tracks, each mostly keeps to its own blocks.
  Members by_track;
  if (const std::int64_t tracks = sampler_.tracks(); tracks > 1 && settings_.batching.world > 1) {
    by_track.assign(own.begin(), own.end());
    std::ranges::stable_sort(by_track, {}, [&](std::uint32_t at) { return at % tracks; });
  }
  for (Place& place : step.places) {
    const bool is_reordered = !by_track.empty() && place.position >= taken;
    place = {epoch, is_reordered ? by_track[to_size(place.position - taken)]
                                 : members[to_size(place.position)]};
  }
  return step;
}

Replacement ShapeBatcher::replacement_from(Epoch epoch, std::size_t group) const {
  return [this, groups = std::move(epoch), group](std::int64_t /*bad*/, Place place, int attempt) {
    const Members& members = (*groups)[group];
    std::optional<std::int64_t> sample;
    if (attempt > kMostFromGroup || attempt > std::ssize(members)) return sample;
    Random random(Hash().add(settings_.seed).add("substitute").value(), place.epoch,
                  place.position);
    const std::size_t member =
        to_size(random.below(std::ssize(members)) + attempt) % members.size();
    sample = sampler_.at({place.epoch, members[member]});
    return sample;
  };
}

Step ShapeBatcher::step(Cursor cursor) const {
  const Epoch groups = sorted(cursor.epoch);
  const Counts taken = taken_at(cursor);
  std::size_t chosen = 0;
  std::int64_t least_key = INT64_MAX;
  std::int64_t steps = 0;
  for (std::size_t group = 0; group < taken.size(); ++group) {
    const Members& members = (*groups)[group];
    const std::int64_t turns = turns_of(std::ssize(members)).steps_left(in_group(taken[group]));
    if (turns == 0) continue;
    steps += turns;
    if (const std::int64_t key = key_of(cursor.epoch, members, taken[group]); key < least_key) {
      least_key = key;
      chosen = group;
    }
  }
  const Members& members = (*groups)[chosen];
  const std::int64_t covered = turns_of(std::ssize(members)).covered_by(in_group(taken[chosen]));
  Step step = turn(cursor.epoch, members, taken[chosen]);
  step.at = cursor;
  step.next = steps == 1 ? start(cursor.epoch + 1, cursor)
                         : Cursor{cursor.epoch, cursor.step + 1, cursor.position + covered,
                                  cursor.origin, least_key + 1};
  step.replacement = replacement_from(groups, chosen);
  return step;
}

}  // namespace stoker
