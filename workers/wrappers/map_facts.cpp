#include "workers/wrappers/map_facts.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "base/system/faults.hpp"
#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "pipeline/pixels/elements.hpp"

namespace stoker {
namespace {

constexpr std::int64_t kSpreadTrials = 8;
constexpr std::size_t kClassTrials = 24;
constexpr double kMostLabel = (1 << 24) - 1;

/// The first is for a binding whose map only passes on the samples of a source, with their classes.
constexpr auto kLabelNames =
    std::to_array<std::string_view>({"#label", "label", "labels", "target", "cls"});

using Trials = std::map<std::int64_t, std::vector<std::optional<Datum>>>;

bool is_scalar(const Column& column) {
  return column.kind == Column::Kind::tensor && column.shape.rank == 0;
}

/// The numbers and lengths that the pipeline's order reads, apart from labels.
std::vector<MapFact> facts_needed(std::vector<std::string> names, const Index& inner,
                                  Schema& schema) {
  if (std::erase(names, "*") > 0) {
    for (const Column& column : schema) {
      if (column.varies()) names.push_back(column.name);
    }
  }
  std::vector<MapFact> facts;
  for (const std::string& name : names) {
    const auto column = static_cast<std::uint32_t>(column_named(schema, name));
    if (std::ranges::count(facts, column, &MapFact::column) > 0) continue;
    if (column < schema.size()) {
      if (is_scalar(schema[column])) facts.push_back({MapFact::Kind::value, column});
      if (schema[column].varies()) facts.push_back({MapFact::Kind::length, column});
      continue;
    }
    const Schema& before = inner.catalog().schema;
    const auto from = static_cast<std::uint32_t>(column_named(before, name));
    if (from == before.size() || inner.values(from).empty()) continue;
    schema.push_back(before[from]);
    facts.push_back({MapFact::Kind::value, column, from});
  }
  return facts;
}

std::set<std::int64_t> samples_to_try(const Index& inner, bool with_extremes) {
  std::set<std::int64_t> samples;
  for (std::int64_t i = 0; i < kSpreadTrials; ++i) {
    samples.insert(i * (inner.size() - 1) / (kSpreadTrials - 1));
  }
  std::map<std::int32_t, std::int64_t> by_class;
  for (std::int64_t sample = 0; const std::int32_t label : inner.labels())
    by_class.try_emplace(label, sample++);
  const std::size_t step = (by_class.size() / kClassTrials) + 1;
  for (std::size_t left = by_class.size(); const auto& [label, sample] : by_class) {
    if (--left % step == 0) samples.insert(sample);
  }
  const auto add_extremes = [&](const auto& numbers) {
    if (!with_extremes || numbers.empty()) return;
    const auto [least, greatest] = std::ranges::minmax_element(numbers);
    samples.insert({least - numbers.begin(), greatest - numbers.begin()});
  };
  for (std::size_t column = 0; column < inner.catalog().schema.size(); ++column) {
    add_extremes(inner.values(column));
    add_extremes(inner.lengths(column));
  }
  return samples;
}

// A sample that fails is left out. Its fault is reported when it is loaded.
Trials run_trials(const std::set<std::int64_t>& samples, const Index& inner, MapCall& call,
                  const std::function<void()>& alive) {
  Trials trials;
  for (const std::int64_t sample : samples) {
    alive();
    try {
      auto values = call.apply(sample, {0, sample});
      // Only numbers and lengths are compared, so pictures and files need not be kept.
      for (std::optional<Datum>& value : values) {
        if (!value || (value->is_tensor() && value->shape().empty())) continue;
        value = value->is_tensor() ? Datum(DType::uint8, {value->shape()[0], 0}) : Datum();
      }
      trials[sample] = std::move(values);
    } catch (const BadData&) {
      continue;
    } catch (const UserFault&) {
      continue;
    } catch (const LastingFault&) {
      continue;
    } catch (const IoFault& fault) {
      throw ListingFault(fmt::format("{}: {}", inner.location(sample), fault.what()));
    }
  }
  return trials;
}

bool holds_in(const Trials& trials, const MapFact& fact, const Index& inner, std::size_t from) {
  return std::ranges::all_of(trials, [&](const auto& trial) {
    return fact.agrees(fact.in(trial.second), inner, from, trial.first);
  });
}

/// The column of the same name is preferred, since others may agree by chance.
std::uint32_t origin_of(const MapFact& fact, const Column& column, const Index& inner,
                        const Trials& trials) {
  const Schema& before = inner.catalog().schema;
  const auto fits = [&](std::size_t from) {
    const bool is_listed =
        fact.kind == MapFact::Kind::value ? !inner.values(from).empty() : inner.has_lengths(from);
    return is_listed && holds_in(trials, fact, inner, from);
  };
  if (const std::size_t same = column_named(before, column.name); same < before.size()) {
    if (fits(same)) return static_cast<std::uint32_t>(same);
    if (before[same].kind != Column::Kind::bytes) return MapFact::kSurveyed;
  }
  for (std::uint32_t from = 0; from < before.size(); ++from) {
    if (fits(from)) return from;
  }
  return MapFact::kSurveyed;
}

std::optional<std::uint32_t> label_column(const Schema& schema) {
  for (const std::string_view name : kLabelNames) {
    const auto column = static_cast<std::uint32_t>(column_named(schema, name));
    if (column < schema.size() && is_scalar(schema[column])) return column;
  }
  return std::nullopt;
}

/// The columns that may hold the class: the one with a label's name, or else all whole numbers.
std::vector<std::uint32_t> label_candidates(const Schema& schema) {
  if (const auto named = label_column(schema)) return {*named};
  std::vector<std::uint32_t> found;
  for (std::uint32_t column = 0; column < schema.size(); ++column) {
    if (is_scalar(schema[column]) && is_integer(schema[column].dtype)) found.push_back(column);
  }
  return found;
}

}  // namespace

double MapFact::in(std::span<const std::optional<Datum>> values) const {
  const Datum* const value = column < values.size() && values[column] ? &*values[column] : nullptr;
  if (kind == Kind::length) return value == nullptr ? 0 : static_cast<double>(value->shape()[0]);
  double number = NAN;
  if (value != nullptr) {
    cast_elements(value->dtype(), value->bytes(), DType::float64,
                  {reinterpret_cast<std::uint8_t*>(&number), sizeof number});
  }
  if (kind == Kind::value) return number;
  const bool is_class = number >= 0 && number <= kMostLabel && number == std::floor(number);
  return is_class ? number : Index::kNoLabel;
}

double MapFact::listed(const Index& index, std::size_t number, std::int64_t sample) const {
  if (kind == Kind::label) return index.label(sample);
  return kind == Kind::length ? index.length(sample, number)
                              : index.values(number)[to_size(sample)];
}

bool MapFact::agrees(double found, const Index& index, std::size_t number,
                     std::int64_t sample) const {
  const double known = listed(index, number, sample);
  // The index may have a number with more digits than its column's float32.
  const bool is_rounded = kind == Kind::value && found == static_cast<float>(known);
  return found == known || is_rounded || (std::isnan(found) && std::isnan(known));
}

std::size_t surveyed_among(std::span<const MapFact> facts) {
  return to_size(std::ranges::count(facts, MapFact::kSurveyed, &MapFact::from));
}

MapFacts find_facts(const ColumnUse& use, const Map& map, const Index& inner, MapCall& call,
                    Schema& schema, const std::function<void()>& alive) {
  if (inner.catalog().is_stream) return {};  // Its order is planned from nothing.
  const auto is_changed = [&](std::uint32_t column) {
    return std::ranges::any_of(
        map.changes, [&](const std::string& name) { return column_named(schema, name) == column; });
  };
  const std::vector<std::uint32_t> candidates = label_candidates(schema);
  MapFacts found{facts_needed(use.ordered_by, inner, schema)};
  const bool has_labels = inner.has_labels();
  Trials trials;
  if (!found.facts.empty() || (has_labels && !candidates.empty())) {
    trials = run_trials(samples_to_try(inner, !found.facts.empty()), inner, call, alive);
  }
  for (MapFact& fact : found.facts) {
    if (fact.from != MapFact::kSurveyed || is_changed(fact.column)) continue;
    fact.from = origin_of(fact, schema[fact.column], inner, trials);
  }

  const auto kept = std::ranges::find_if(candidates, [&](std::uint32_t column) {
    return has_labels && map.classes.empty() && !is_changed(column) &&
           holds_in(trials, {MapFact::Kind::label, column}, inner, 0);
  });
  // Without labels in the index, nothing can show that the names of the classes are wrong.
  const bool unchecked = !has_labels && std::ranges::none_of(candidates, is_changed);
  found.keeps_classes = candidates.empty() || kept != candidates.end() || unchecked;
  if (!use.needs_labels) return found;
  if (kept != candidates.end()) {
    found.facts.push_back({MapFact::Kind::label, *kept, 0});
  } else if (const auto named = label_column(schema)) {
    found.facts.push_back({MapFact::Kind::label, *named});
  } else if (!candidates.empty()) {
    refuse("weights", fmt::format(R"("balanced" can't tell whether the map's column "{}" is the )"
                                  R"(class; have the function return the class as "label")",
                                  schema[candidates[0]].name));
  }
  return found;
}

}  // namespace stoker
