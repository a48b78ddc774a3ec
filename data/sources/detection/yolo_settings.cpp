#include "data/sources/detection/yolo_settings.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "data/sources/class_names.hpp"
#include "data/sources/yaml_text.hpp"

namespace stoker::detection {
namespace {

constexpr std::size_t kMostNamedClasses = 1 << 17;

/// Empty for a null, and for anything but a scalar.
std::string scalar_text(const nlohmann::json& node) {
  return node.is_string() ? node.get<std::string>() : "";
}

/// The items of a list, or a lone scalar.
std::vector<std::string> item_texts(const nlohmann::json& node) {
  std::vector<std::string> all;
  if (node.is_array()) std::ranges::transform(node, std::back_inserter(all), scalar_text);
  if (!scalar_text(node).empty()) all.push_back(scalar_text(node));
  return all;
}

/// -1 stands for an item that is not a whole number.
std::vector<int> item_numbers(const nlohmann::json& node) {
  std::vector<int> numbers;
  for (const std::string& text : item_texts(node)) {
    numbers.push_back(parse_number<int>(text).value_or(-1));
  }
  return numbers;
}

/// `names` is a list, or a map from the classes' numbers.
std::vector<std::string> names_of_classes(const nlohmann::json& names) {
  if (!names.is_object()) return item_texts(names);
  std::vector<std::string> classes;
  for (const auto& [key, name] : names.items()) {
    const auto number = parse_number<std::size_t>(key);
    if (!number || *number >= kMostNamedClasses) {
      throw BadData(fmt::format("names has the key {}, which is not a class's number", shown(key)));
    }
    classes.resize(std::max(classes.size(), *number + 1), "N/A");
    classes[*number] = scalar_text(name);
  }
  return classes;
}

}  // namespace

std::optional<YoloSettings> YoloSettings::read(std::string_view text) {
  const nlohmann::json yaml = parse_yaml(text);
  if (!yaml.is_object()) return std::nullopt;
  YoloSettings settings;
  std::optional<std::size_t> count;
  for (const auto& [key, value] : yaml.items()) {
    if (key == "path") {
      settings.path = scalar_text(value);
    } else if (key == "names") {
      settings.classes = names_of_classes(value);
    } else if (key == "nc") {
      count = parse_number<std::size_t>(scalar_text(value));
    } else if (key == "kpt_shape") {
      settings.keypoint_shape = item_numbers(value);
    } else if (key == "flip_idx") {
      settings.mirrored_points = item_numbers(value);
    } else if (split_named(key) != SplitName::none && !item_texts(value).empty()) {
      settings.splits[key] = item_texts(value);
    }
  }
  if (settings.classes.empty()) {
    if (!count || *count >= kMostNamedClasses) return std::nullopt;
    for (std::size_t at = 0; at < *count; ++at) settings.classes.push_back(std::to_string(at));
  } else if (count && *count != settings.classes.size()) {
    throw BadData(
        fmt::format("its nc is {}, and it has {} names", *count, settings.classes.size()));
  }
  return settings;
}

}  // namespace stoker::detection
