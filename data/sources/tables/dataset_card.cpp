#include "data/sources/tables/dataset_card.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/text.hpp"
#include "data/sources/tables/yaml_text.hpp"

namespace stoker {
namespace {

using Yaml = nlohmann::json;

/// The lines between the first two that are "---", with those before them, so that messages have
/// the file's line numbers. Empty if the text starts otherwise.
std::string_view front_matter_of(std::string_view readme) {
  std::string_view rest = trimmed(readme);
  if (trimmed(take_line(rest)) != "---") return {};
  while (!rest.empty()) {
    const std::string_view before(readme.begin(), rest.begin());
    const std::string_view line = take_line(rest);
    if (line.starts_with("---") && trimmed(line) == "---") return before;
  }
  return {};
}

/// Null if there is no such member.
const Yaml& yaml_member(const Yaml& object, const std::string& key) {
  static const Yaml none;
  const auto found = object.find(key);
  return found == object.end() ? none : *found;
}

/// YAML lets one item stand in place of a list.
Yaml as_yaml_list(const Yaml& node) {
  return node.is_array() || node.is_null() ? node : Yaml::array({node});
}

std::string config_name_of(const Yaml& entry) {
  const Yaml& name = yaml_member(entry, "config_name");
  return name.is_null() ? "default" : name.get<std::string>();
}

/// Null if the card has none.
Yaml chosen_config(const Yaml& card, const std::optional<std::string>& wanted) {
  std::vector<std::string> names;
  std::vector<Yaml> chosen;
  Yaml last;
  for (const Yaml& config : as_yaml_list(yaml_member(card, "configs"))) {
    if (!config.is_object()) continue;  // Old cards list only the names of a script's.
    const std::string& name = names.emplace_back(config_name_of(config));
    const Yaml& mark = yaml_member(config, "default");
    const std::string marked = mark.is_string() ? lower_case(mark.get<std::string>()) : "";
    const bool is_default = name == "default" || marked == "true" || marked == "yes";
    if (wanted ? name == *wanted : is_default) chosen.push_back(config);
    last = config;
  }
  if (chosen.size() == 1) return chosen.front();
  if (!wanted && names.size() <= 1) return last;
  if (names.empty()) throw BadData("it lists no configurations (leave out source.config)");
  const std::vector<std::string_view> known(names.begin(), names.end());
  if (wanted && chosen.empty()) {
    throw BadData(fmt::format("it has no configuration {}; {:.400}", shown(*wanted),
                              suggestion(*wanted, known)));
  }
  throw BadData(fmt::format("it has the configurations {:.400} (choose one with source.config)",
                            list_of(known, "and")));
}

/// To `datasets`, a part that begins with "**" matches at any depth.
std::string as_own_pattern(std::string pattern) {
  while (pattern.starts_with("./")) pattern.erase(0, 2);
  const std::size_t last = pattern.rfind('/') + 1;
  if (pattern.compare(last, 2, "**") == 0) pattern.insert(last + 2, "/*");
  return pattern;
}

std::vector<DatasetCard::Split> splits_of(const Yaml& data_files) {
  std::vector<DatasetCard::Split> splits;
  for (const Yaml& entry : as_yaml_list(data_files)) {
    const std::string name = entry.is_string() ? "train" : entry.at("split").get<std::string>();
    if (splits.empty() || splits.back().name != name) splits.push_back({name, {}});
    for (const Yaml& pattern : as_yaml_list(entry.is_string() ? entry : entry.at("path"))) {
      splits.back().patterns.push_back(as_own_pattern(pattern.get<std::string>()));
    }
  }
  return splits;
}

/// They are a list, or a mapping from their numbers.
ClassNames class_names_in(const Yaml& names) {
  ClassNames classes;
  for (std::size_t label = 0; label < names.size(); ++label) {
    const Yaml& name = names.is_array() ? names[label] : names.at(std::to_string(label));
    classes.push_back(name.is_null() ? "None" : name.get<std::string>());
  }
  return classes;
}

// A feature is a list of a struct's named members, or has its type under one of a few keys.
// NOLINTNEXTLINE(misc-no-recursion): the depth of YAML is limited.
void find_card_labels(const Yaml& feature, const std::string& column, ClassLabels& found) {
  if (feature.is_array()) {
    for (const Yaml& member : feature) {
      const auto name = member.at("name").get<std::string>();
      find_card_labels(member, column.empty() ? name : column + "." + name, found);
    }
  }
  if (!feature.is_object()) return;
  for (const char* const key : {"dtype", "struct", "list", "large_list", "sequence"}) {
    find_card_labels(yaml_member(feature, key), column, found);
  }
  const Yaml& names = yaml_member(yaml_member(feature, "class_label"), "names");
  if (!names.empty()) found[column] = class_names_in(names);
}

}  // namespace

DatasetCard DatasetCard::read(std::string_view readme,
                              const std::optional<std::string>& config) try {
  // A card that says nothing of use is not parsed, so no mistake in it matters.
  const std::string_view text = front_matter_of(readme);
  const bool is_of_use =
      text.find("configs:") != kNotFound || text.find("class_label") != kNotFound;
  const Yaml yaml = is_of_use ? parse_yaml(text) : Yaml();
  const Yaml chosen = chosen_config(yaml, config);
  if (!yaml_member(chosen, "filters").is_null()) {
    throw BadData(
        "it has filters for the rows, which Stoker does not apply (name the files with a pattern, "
        "and use a Filter)");
  }

  DatasetCard card;
  if (const Yaml& folder = yaml_member(chosen, "data_dir"); !folder.is_null()) {
    card.folder = folder.get<std::string>();
    if (!card.folder.empty() && !card.folder.ends_with('/')) card.folder += '/';
  }
  card.splits = splits_of(yaml_member(chosen, "data_files"));
  const Yaml infos = as_yaml_list(yaml_member(yaml, "dataset_info"));
  for (const Yaml& info : infos) {
    if (chosen.is_null() ? infos.size() > 1 : config_name_of(info) != config_name_of(chosen)) {
      continue;
    }
    find_card_labels(yaml_member(info, "features"), "", card.classes);
  }
  find_card_labels(yaml_member(chosen, "features"), "", card.classes);
  return card;
} catch (const Yaml::exception&) {
  throw BadData(
      "its configs or its features are not in the form that Hugging Face reads (correct them, or "
      "name the files with a pattern)");
}

}  // namespace stoker
