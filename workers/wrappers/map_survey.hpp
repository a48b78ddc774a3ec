#pragma once

// Spares a map its survey, by keeping the answers for later loaders. Stale answers are ruled out
// three times over. The key covers the function, as far as it can tell, and the data. A few samples
// are mapped again before the answers are used. And the map checks every sample that it loads.

#include <optional>
#include <span>

#include "base/system/spill.hpp"
#include "workers/wrappers/map_facts.hpp"

namespace stoker {

/// Fills in a sample's answer: a number for each of `facts` that is surveyed. Throws IoFault or
/// UserFault.
void answer_survey(MapCall& call, std::span<const MapFact> facts, std::int64_t sample,
                   MutableBytes out);

/// Names the answers in the cache. It is 0 if they are not to be kept: there are few, or a change
/// to the function or the data could go unnoticed. Call it after the trials.
std::uint64_t survey_key(const PipelineSpec& pipeline, const Map& map, const Index& inner,
                         MapCall& call, const Schema& schema, std::span<const MapFact> facts);

/// The answers that were kept under this key, if the function still gives them.
std::optional<Spill<double>> recall_survey(std::uint64_t key, const Index& inner, MapCall& call,
                                           std::span<const MapFact> facts,
                                           const std::function<void()>& alive);

}  // namespace stoker
