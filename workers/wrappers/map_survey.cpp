#include "workers/wrappers/map_survey.hpp"

#include <algorithm>
#include <cstring>
#include <set>

#include "base/system/faults.hpp"
#include "workers/wrappers/survey_cache.hpp"

namespace stoker {
namespace {

/// Checking the answers for fewer samples would cost about as much as finding them.
constexpr std::int64_t kLeastSamplesKept = 100;
constexpr std::int64_t kSpreadChecks = 16;

/// Some from all over, and those with the least and the greatest answers, which truncation changes.
std::set<std::int64_t> samples_to_check(std::span<const double> answers, std::int64_t samples) {
  std::set<std::int64_t> chosen;
  for (std::int64_t i = 0; i < kSpreadChecks; ++i) {
    chosen.insert(i * (samples - 1) / (kSpreadChecks - 1));
  }
  const std::int64_t each = std::ssize(answers) / samples;
  for (std::int64_t fact = 0; fact < each; ++fact) {
    const auto answer = [&](std::int64_t sample) { return answers[to_size(sample * each + fact)]; };
    std::int64_t least = 0;
    std::int64_t greatest = 0;
    for (std::int64_t sample = 1; sample < samples; ++sample) {
      if (answer(sample) < answer(least)) least = sample;
      if (answer(sample) > answer(greatest)) greatest = sample;
    }
    chosen.insert({least, greatest});
  }
  return chosen;
}

}  // namespace

void answer_survey(MapCall& call, std::span<const MapFact> facts, std::int64_t sample,
                   MutableBytes out) {
  std::vector<std::optional<Datum>> values;
  try {
    values = call.apply(sample, {0, sample});
  } catch (const BadData&) {  // NOLINT(bugprone-empty-catch): loading the sample reports it
  }
  for (const MapFact& fact : facts) {
    if (fact.from != MapFact::kSurveyed) continue;
    const double found = fact.in(values);
    std::memcpy(out.data(), &found, sizeof found);
    out = out.subspan(sizeof found);
  }
}

std::uint64_t survey_key(const PipelineSpec& pipeline, const Map& map, const Index& inner,
                         MapCall& call, const Schema& schema, std::span<const MapFact> facts) {
  if (inner.size() < kLeastSamplesKept || call.reader().has_read_own_files()) return 0;
  const std::string identity = call.identity();
  if (identity.empty()) return 0;
  PipelineSpec described;
  described.source = map;
  described.limits = pipeline.limits;
  const Index::Digests& data = inner.digests();
  Hash key = Hash().add(identity).add(text_of(pack(described)));
  key.add(data.fingerprint).add(data.content).add(data.versions);
  for (const MapFact& fact : facts) {
    if (fact.from != MapFact::kSurveyed) continue;
    key.add(static_cast<std::uint64_t>(fact.kind)).add(schema[fact.column].name);
  }
  return key.value() | 1U;
}

std::optional<Spill<double>> recall_survey(std::uint64_t key, const Index& inner, MapCall& call,
                                           std::span<const MapFact> facts,
                                           const std::function<void()>& alive) {
  if (key == 0) return std::nullopt;
  const std::size_t each = surveyed_among(facts);
  std::optional<Spill<double>> answers =
      find_survey(key, to_size(inner.size()) * each, [&](std::uint64_t /*bytes*/) { alive(); });
  if (!answers) return std::nullopt;
  std::vector<std::uint8_t> found(each * sizeof(double));
  try {
    for (const std::int64_t sample : samples_to_check(*answers, inner.size())) {
      alive();
      answer_survey(call, facts, sample, found);
      const Bytes kept = bytes_of(*answers).subspan(to_size(sample) * found.size(), found.size());
      if (!std::ranges::equal(found, kept)) return std::nullopt;
    }
  } catch (const UserFault&) {  // The survey reports these, or waits for the storage.
    return std::nullopt;
  } catch (const IoFault&) {
    return std::nullopt;
  }
  return answers;
}

}  // namespace stoker
