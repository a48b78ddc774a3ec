#include "pipeline/order/mixture/mixed_draws.hpp"

#include <algorithm>
#include <map>

#include "base/tensor/shape.hpp"
#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

/// A state's numbers may each be this large, and their sums are still numbers that a blend takes.
constexpr std::int64_t kMostStateDraws = Blend::kMostDraws / 8;

std::string label_of(const PartState& part) {
  return fmt::format("\"{}\"", printable(part.name.substr(0, 200)));
}

void require_count(std::int64_t count, std::string_view key) {
  if (count >= 0 && count <= kMostStateDraws) return;
  refuse(key, fmt::format("expected 0 to {}, found {}", kMostStateDraws, count));
}

/// Among many parts, a `content` has only its first digest, so the shorter of the two decides.
bool is_same_content(std::string_view one, std::string_view other) {
  return one.starts_with(other) || other.starts_with(one);
}

void require_same_data(const PartState& saved, const PartState& here) {
  const auto fail = [&](std::string_view change, std::string_view way_out) {
    throw PipelineError(fmt::format("the state is of other data: the part {} {} ({})",
                                    label_of(here), change, way_out));
  };
  constexpr std::string_view kStartAgain = "to read it from its start, give it another name";
  if (saved.samples != here.samples) {
    fail(fmt::format("has {} samples in the state and {} here", saved.samples, here.samples),
         kStartAgain);
  }
  if (saved.fingerprint != here.fingerprint) {
    fail("has other file names or labels, or is filtered or packed in another way", kStartAgain);
  }
  if (!is_same_content(saved.content, here.content)) {
    fail("has other values, sizes or bytes",
         R"(if that is meant, remove "content" from that part of the state)");
  }
}

/// A part that was only renamed would start again, and repeat its samples.
void refuse_renamed(std::span<const MixedDraws::Part* const> added,
                    const std::vector<PartState>& removed) {
  constexpr std::size_t kDigits = 16;
  const auto data_of = [](const PartState& part) {
    return fmt::format("{} {} {}", part.samples, part.fingerprint, part.content.substr(0, kDigits));
  };
  std::map<std::string, const PartState*> begun;
  for (const PartState& part : removed) {
    if (part.taken > 0) begun.emplace(data_of(part), &part);
  }
  for (const MixedDraws::Part* const part : added) {
    const auto found = begun.find(data_of(part->identity));
    if (!part->has_excerpts || found == begun.end()) continue;
    throw PipelineError(fmt::format(
        "the part {0} has the data of the state's part {1}, of which {2} samples were taken; name "
        "it {1} to go on from there, or to start it again, remove {1} from the state's parts",
        label_of(part->identity), label_of(*found->second), found->second->taken));
  }
}

}  // namespace

MixedDraws::MixedDraws(std::vector<Part> parts, Schedule schedule, std::int64_t epoch_size)
    : parts_(std::move(parts)), schedule_(std::move(schedule)), epoch_size_(epoch_size) {}

std::int64_t MixedDraws::number_of(Place place, const MixtureOffsets* offsets) const {
  return (place.epoch * epoch_size_) + place.position + (offsets == nullptr ? 0 : offsets->drawn);
}

// The rows that fill up an epoch's last batch repeat its first places. Those may lie before the
// state that the offsets came from, where a count can be negative.
MixedDraws::InPart MixedDraws::find(Place place, const MixtureOffsets* offsets) const {
  const Blend::Draw draw = schedule_.at(std::abs(number_of(place, offsets)));
  const Part& part = parts_[draw.part];
  const std::int64_t taken =
      std::abs(draw.earlier + (offsets == nullptr ? 0 : offsets->taken[draw.part]));
  const std::int64_t size = part.sampler.size();
  return {part, {taken / size, taken % size}};
}

std::int64_t MixedDraws::sample_at(Place place, const MixtureOffsets* offsets) const {
  const InPart found = find(place, offsets);
  return found.part.first + found.part.sampler.at(found.place);
}

double MixedDraws::along_tracks(Place place, const MixtureOffsets* offsets) const {
  const InPart found = find(place, offsets);
  return found.part.sampler.along_tracks(found.place.position);
}

std::int64_t MixedDraws::replacement(std::int64_t bad, Place place, int attempt) const {
  const Part& part = *std::prev(std::ranges::upper_bound(parts_, bad, {}, &Part::first));
  return part.first + part.sampler.replacement(place, attempt);
}

std::int64_t MixedDraws::drawn(const Cursor& cursor) const {
  return number_of({cursor.epoch, cursor.position}, cursor.offsets.get());
}

std::vector<PartState> MixedDraws::parts_at(const Cursor& cursor) const {
  const std::vector<std::int64_t> counts = schedule_.counts(drawn(cursor));
  const MixtureOffsets* const offsets = cursor.offsets.get();
  std::vector<PartState> states;
  states.reserve(parts_.size());
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    states.emplace_back(parts_[part].identity).taken =
        counts[part] + (offsets == nullptr ? 0 : offsets->taken[part]);
  }
  if (offsets != nullptr) std::ranges::copy(offsets->removed, std::back_inserter(states));
  return states;
}

void MixedDraws::require_reachable(Place place) const {
  if (place.epoch < 0 || place.epoch > kMostStateDraws / epoch_size_) {
    refuse("epoch", fmt::format("expected 0 to {} with {} samples in each, found {}",
                                kMostStateDraws / epoch_size_, epoch_size_, place.epoch));
  }
  if (place.position < -kMostStateDraws || place.position > kMostStateDraws) {
    refuse("position", fmt::format("no epoch has {}", place.position));
  }
}

std::shared_ptr<const MixtureOffsets> MixedDraws::offsets_for(const State& state,
                                                              Cursor cursor) const {
  require_count(state.drawn, "drawn");
  std::map<std::string_view, const PartState*> unmatched;
  for (const PartState& saved : state.parts) {
    require_count(saved.taken, fmt::format("parts[{}].taken", unmatched.size()));
    if (unmatched.emplace(saved.name, &saved).second) continue;
    refuse("parts", fmt::format("the state has two named {}", label_of(saved)));
  }

  cursor.offsets = nullptr;
  MixtureOffsets offsets{state.drawn - drawn(cursor), schedule_.counts(state.drawn)};
  std::vector<const Part*> added;
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    std::int64_t taken = 0;
    if (const auto saved = unmatched.extract(parts_[part].identity.name); saved.empty()) {
      added.push_back(&parts_[part]);
    } else {
      taken = saved.mapped()->taken;
      require_same_data(*saved.mapped(), parts_[part].identity);
    }
    offsets.taken[part] = taken - offsets.taken[part];
  }
  for (const PartState& saved : state.parts) {
    if (unmatched.contains(saved.name)) offsets.removed.push_back(saved);
  }
  refuse_renamed(added, offsets.removed);

  const bool is_none = offsets.drawn == 0 && offsets.removed.empty() &&
                       std::ranges::count(offsets.taken, 0) == std::ssize(offsets.taken);
  return is_none ? nullptr : std::make_shared<const MixtureOffsets>(std::move(offsets));
}

std::shared_ptr<const MixtureOffsets> MixedDraws::offsets_to_go_on(const Cursor& reached,
                                                                   Place place) const {
  const std::int64_t skipped = number_of(place, reached.offsets.get()) - drawn(reached);
  if (skipped == 0) return reached.offsets;
  MixtureOffsets offsets = reached.offsets ? *reached.offsets : MixtureOffsets{};
  offsets.taken.resize(parts_.size());
  offsets.drawn -= skipped;
  return std::make_shared<const MixtureOffsets>(std::move(offsets));
}

}  // namespace stoker
