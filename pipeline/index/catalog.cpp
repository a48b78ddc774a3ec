#include "pipeline/index/catalog.hpp"

#include <algorithm>

#include "base/math/random.hpp"
#include "base/system/log.hpp"
#include "base/text/characters.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

/// A column's name in lower case, without the separators between its words.
std::string folded(std::string_view name) {
  std::string result = lower_case(name);
  std::erase_if(result, [](char c) { return c == ' ' || c == '-' || c == '_'; });
  return result;
}

}  // namespace

std::size_t column_named(const Schema& schema, std::string_view name) {
  auto found = std::ranges::find(schema, name, &Column::name);
  if (const std::string loose = folded(name); found == schema.end() && !loose.empty()) {
    found = std::ranges::find(schema, loose, [](const Column& one) { return folded(one.name); });
  }
  return to_size(found - schema.begin());
}

std::vector<std::size_t> columns_named(const Schema& schema, std::string_view alternatives) {
  std::vector<std::size_t> columns;
  while (!alternatives.empty()) {
    const std::string_view name = alternatives.substr(0, alternatives.find(';'));
    const std::size_t column = column_named(schema, name);
    if (column < schema.size()) columns.push_back(column);
    alternatives.remove_prefix(std::min(alternatives.size(), name.size() + 1));
  }
  return columns;
}

std::uint32_t hash_of_classes(const std::vector<std::string>& names) {
  Hash hash;
  for (const std::string& name : names) hash.add(name);
  return static_cast<std::uint32_t>(hash.value()) | 1U;
}

void admit(const Catalog& catalog) {
  for (const std::string& note : catalog.notes) log::info(note);
  std::string refusals;
  for (const std::string& one : catalog.refusals) refusals += (refusals.empty() ? "" : "; ") + one;
  if (!refusals.empty()) throw PipelineError("source: " + refusals);
}

}  // namespace stoker
