#include "pipeline/spec/mixture_spec.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text/json.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "pipeline/index/catalog.hpp"
#include "stoker/drawn.hpp"

namespace stoker {
namespace {

constexpr std::size_t kMostMixedParts = 50'000;
constexpr std::size_t kLongestPartName = 500;
constexpr std::int64_t kMostMixedSamples = std::int64_t{1} << 50;
constexpr double kGreatestWeight = 1e30;

/// The type of the source that any maps, filters and packings are around.
std::string innermost_type(const Json& source) {
  const Json* inner = &source;
  const auto is = [&](std::string_view name) { return inner->at("type") == name; };
  while (is(Map::name) || is(Filter::name) || is(Packed::name)) inner = &inner->at("source");
  return inner->at("type").get<std::string>();
}

void check_weight(double weight, const std::string& key) {
  if (weight >= 0 && weight <= kGreatestWeight) return;
  refuse_value(key, fmt::format("a number from 0 to {}", kGreatestWeight), weight);
}

void check_part(const Mixture::Part& part, const std::string& where) {
  if (part.name.empty() || part.name.size() > kLongestPartName ||
      printable(part.name) != part.name) {
    refuse_value(member_path(where, "name"),
                 fmt::format("a name of 1 to {} printable characters", kLongestPartName),
                 part.name);
  }
  if (part.weight) check_weight(*part.weight, member_path(where, "weight"));
  const std::string type = innermost_type(DescriptionJson::write(part.source));
  if (type == Mixture::name) {
    refuse(where,
           "a mixture cannot be a part of another; list its parts there, with the products of the "
           "two weights");
  }
  if (type == Drawn::name) refuse(where, kStreamAsPart);
}

void check_parts(const std::vector<Mixture::Part>& parts, const std::string& where) {
  if (parts.empty() || parts.size() > kMostMixedParts) {
    refuse(where, fmt::format("expected 1 to {} parts, found {}", kMostMixedParts, parts.size()));
  }
  std::set<std::string_view> names;
  for (const Mixture::Part& part : parts) {
    check_part(part, fmt::format("{}[{}]", where, names.size()));
    if (!names.insert(part.name).second) {
      refuse(where, fmt::format(R"(there are two parts named "{}")", part.name));
    }
    if (part.weight.has_value() == parts[0].weight.has_value()) continue;
    refuse(where,
           fmt::format(R"("{}" has a weight and "{}" has none; give one to each part, or )"
                       "to none to weigh them by their sizes",
                       (part.weight ? part : parts[0]).name, (part.weight ? parts[0] : part).name));
  }
  if (std::ranges::all_of(parts, [](const Mixture::Part& part) { return part.weight == 0.0; })) {
    refuse(where, "every weight is 0");
  }
}

void check_stage(const Mixture::Stage& stage, const std::vector<Mixture::Part>& parts,
                 const std::string& where) {
  const std::string key = member_path(where, "weights");
  double sum = 0;
  for (const Mixture::Part& part : parts) {
    const auto found = stage.weights.find(part.name);
    if (found == stage.weights.end()) {
      refuse(key, fmt::format(R"(there is none for "{}"; a stage gives every part a weight, )"
                              "which may be 0",
                              part.name));
    }
    check_weight(found->second, member_path(key, part.name));
    sum += found->second;
  }
  if (sum == 0) refuse(key, "every weight is 0");
  if (stage.weights.size() == parts.size()) return;
  const std::vector<std::string_view> listed = names_in(parts);
  const std::set<std::string_view> names(listed.begin(), listed.end());
  for (const auto& [name, weight] : stage.weights) {
    if (names.contains(name)) continue;
    refuse(key, fmt::format("there is no part {}; {}", quote(name), suggestion(name, listed)));
  }
}

void check_mixture(const Mixture& mixture, const std::string& where) {
  check_parts(mixture.parts, member_path(where, "parts"));
  if (mixture.samples && (*mixture.samples < 1 || *mixture.samples > kMostMixedSamples)) {
    refuse_value(member_path(where, "samples"),
                 fmt::format("a number from 1 to {}", kMostMixedSamples), *mixture.samples);
  }
  std::int64_t earliest = 0;
  for (std::size_t number = 0; const Mixture::Stage& stage : mixture.stages) {
    const std::string key = fmt::format("{}[{}]", member_path(where, "stages"), number++);
    if (stage.start < earliest || stage.start > kMostMixedSamples) {
      refuse_value(member_path(key, "start"),
                   fmt::format("a number from {} to {}, since stages are in order", earliest,
                               kMostMixedSamples),
                   stage.start);
    }
    earliest = stage.start + 1;
    check_stage(stage, mixture.parts, key);
  }
  std::set<std::string_view> classes;
  for (const std::string& name : mixture.classes) {
    if (classes.insert(name).second || name == Catalog::kNoClass) continue;
    refuse(member_path(where, "classes"), fmt::format("{} is named twice", quote(name)));
  }
  for (const std::string& word : mixture.accept) {
    if (word != kAcceptClasses) refuse_value(member_path(where, "accept"), R"("classes")", word);
  }
}

}  // namespace

void check_mixing(const SourceSpec& spec, const std::string& where) {
  if (const auto* const mixture = std::get_if<Mixture>(&spec)) check_mixture(*mixture, where);
  const auto* const packed = std::get_if<Packed>(&spec);
  if (packed != nullptr &&
      innermost_type(DescriptionJson::write(packed->source)) == Mixture::name) {
    refuse(where,
           "packing fixes which documents share a row, so a mixture's weights would be lost; pack "
           "each part, and mix those");
  }
}

// NOLINTNEXTLINE(misc-no-recursion): a pipeline has only a few sources around sources.
std::optional<Mixture> mixture_in(const SourceSpec& spec) {
  if (const auto* const mixture = std::get_if<Mixture>(&spec)) return *mixture;
  if (const auto* const map = std::get_if<Map>(&spec)) return mixture_in(source_of(map->source));
  const auto* const filter = std::get_if<Filter>(&spec);
  return filter == nullptr ? std::nullopt : mixture_in(source_of(filter->source));
}

std::string place_of_part(std::string_view where, std::size_t number) {
  return fmt::format("{}.parts[{}].source", where, number);
}

std::optional<PartPlace> part_around(std::string_view where) {
  const std::size_t open = where.find('[');
  if (open == kNotFound) return std::nullopt;
  const std::size_t close = where.find(']');
  return PartPlace{parse_number<std::size_t>(where.substr(open + 1, close - open - 1)).value(),
                   where.substr(0, close + std::string_view("].source").size())};
}

}  // namespace stoker
