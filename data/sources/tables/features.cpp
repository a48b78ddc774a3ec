#include "data/sources/tables/features.hpp"

#include <nlohmann/json.hpp>

#include "base/system/faults.hpp"
#include "base/text/json.hpp"

namespace stoker {
namespace {

// A feature is an object with a "_type", an object of a struct's members, or in older files a list
// of the one feature that its elements have. The list types keep theirs in "feature".
void find_class_labels(const Json& feature, const std::string& column, ClassLabels& found) {
  if (feature.is_array() && feature.size() == 1) find_class_labels(feature[0], column, found);
  if (!feature.is_object()) return;
  const auto type = feature.find("_type");
  if (type == feature.end() || !type->is_string()) {
    for (const auto& [name, member] : feature.items()) {
      find_class_labels(member, column.empty() ? name : column + "." + name, found);
    }
  } else if (feature.contains("feature")) {
    find_class_labels(feature["feature"], column, found);
  } else if (*type == "ClassLabel" && feature.contains("names") && feature["names"].is_array()) {
    ClassNames& classes = found[column];
    for (const Json& name : feature["names"]) {
      classes.push_back(name.is_string() ? name.get<std::string>() : dump_json(name, -1));
    }
  }
}

}  // namespace

ClassLabels class_labels_in(std::string_view features) try {
  ClassLabels found;
  if (features.empty()) return found;
  const Json json = parse_json(features);
  const Json& info = json.contains("info") ? json["info"] : json;
  if (info.contains("features")) find_class_labels(info["features"], "", found);
  return found;
} catch (const PipelineError& error) {
  throw BadData(std::string("its Hugging Face features cannot be read: ") + error.what());
}

}  // namespace stoker
