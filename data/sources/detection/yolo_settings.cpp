#include "data/sources/detection/yolo_settings.hpp"

#include <algorithm>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "data/sources/class_names.hpp"

#ifdef STOKER_WITH_YAML
#include <yaml.h>
#endif

namespace stoker::detection {

#ifdef STOKER_WITH_YAML
namespace {

constexpr std::size_t kMostNamedClasses = 1 << 17;

/// libyaml takes quadratic time over brackets and anchors.
constexpr std::ptrdiff_t kMostYamlMarks = 4096;

// NOLINTBEGIN(cppcoreguidelines-pro-type-union-access): libyaml's nodes are unions.
class YamlDocument {
 public:
  using Node = const yaml_node_t*;

  explicit YamlDocument(std::string_view text) {
    const auto is_mark = [](char c) { return c == '[' || c == '{' || c == '&'; };
    if (std::ranges::count_if(text, is_mark) > kMostYamlMarks) {
      throw BadData(fmt::format("it has more than {} brackets and anchors", kMostYamlMarks));
    }
    yaml_parser_t parser{};
    if (::yaml_parser_initialize(&parser) == 0) throw std::bad_alloc();
    ::yaml_parser_set_input_string(
        &parser, reinterpret_cast<const unsigned char*>(text.empty() ? "" : text.data()),
        text.size());
    const bool is_valid = ::yaml_parser_load(&parser, &document_) != 0;
    const char* const problem = parser.problem != nullptr ? parser.problem : "it is too large";
    const std::size_t line = parser.problem_mark.line + 1;
    ::yaml_parser_delete(&parser);
    if (!is_valid) throw BadData(fmt::format("line {} is not valid YAML: {}", line, problem));
  }
  YamlDocument(const YamlDocument&) = delete;
  YamlDocument& operator=(const YamlDocument&) = delete;
  ~YamlDocument() { ::yaml_document_delete(&document_); }

  Node root() { return ::yaml_document_get_root_node(&document_); }

  /// Empty for a null, and for anything but a scalar.
  static std::string text(Node node) {
    if (node->type != YAML_SCALAR_NODE) return "";
    const auto& scalar = node->data.scalar;
    const std::string value(reinterpret_cast<const char*>(scalar.value), scalar.length);
    const bool is_null =
        scalar.style == YAML_PLAIN_SCALAR_STYLE && (value == "null" || value == "~");
    return is_null ? "" : value;
  }

  /// The items of a list, or a lone scalar.
  std::vector<std::string> texts(Node node) {
    std::vector<std::string> all;
    if (node->type == YAML_SEQUENCE_NODE) {
      const auto& items = node->data.sequence.items;
      for (const int item : std::span(items.start, items.top)) all.push_back(text(at(item)));
    } else if (!text(node).empty()) {
      all.push_back(text(node));
    }
    return all;
  }

  std::vector<std::pair<std::string, Node>> members(Node node) {
    std::vector<std::pair<std::string, Node>> all;
    if (node == nullptr || node->type != YAML_MAPPING_NODE) return all;
    const auto& pairs = node->data.mapping.pairs;
    for (const auto& [key, value] : std::span(pairs.start, pairs.top)) {
      all.emplace_back(text(at(key)), at(value));
    }
    return all;
  }

 private:
  Node at(int number) { return ::yaml_document_get_node(&document_, number); }

  yaml_document_t document_{};
};
// NOLINTEND(cppcoreguidelines-pro-type-union-access)

/// `names` is a list, or a map from the classes' numbers.
std::vector<std::string> names_of_classes(YamlDocument& yaml, YamlDocument::Node names) {
  std::vector<std::string> classes = yaml.texts(names);
  for (const auto& [key, name] : yaml.members(names)) {
    const auto number = parse_number<std::size_t>(key);
    if (!number || *number >= kMostNamedClasses) {
      throw BadData(fmt::format("names has the key {}, which is not a class's number", shown(key)));
    }
    classes.resize(std::max(classes.size(), *number + 1), "N/A");
    classes[*number] = YamlDocument::text(name);
  }
  return classes;
}

}  // namespace

std::optional<YoloSettings> YoloSettings::read(std::string_view text) {
  YamlDocument yaml(text);
  YoloSettings settings;
  std::optional<std::size_t> count;
  for (const auto& [key, value] : yaml.members(yaml.root())) {
    if (key == "path") {
      settings.path = YamlDocument::text(value);
    } else if (key == "names") {
      settings.classes = names_of_classes(yaml, value);
    } else if (key == "nc") {
      count = parse_number<std::size_t>(YamlDocument::text(value));
    } else if (key == "kpt_shape") {
      for (const std::string& number : yaml.texts(value)) {
        settings.keypoint_shape.push_back(parse_number<int>(number).value_or(0));
      }
    } else if (split_named(key) != SplitName::none && !yaml.texts(value).empty()) {
      settings.splits[key] = yaml.texts(value);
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

#else

std::optional<YoloSettings> YoloSettings::read(std::string_view /*text*/) {
  throw BadData("this build of Stoker cannot read YAML (install libyaml-dev, and build it again)");
}

#endif

}  // namespace stoker::detection
