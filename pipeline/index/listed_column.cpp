#include "pipeline/index/listed_column.hpp"

#include <vector>

#include "base/text/json.hpp"
#include "base/text/text.hpp"

namespace stoker {

std::size_t require_column(const Index& index, std::string_view key, std::string_view name) {
  const Schema& schema = index.catalog().schema;
  const std::size_t column = column_named(schema, name);
  if (column < schema.size()) return column;
  std::vector<std::string_view> known;
  for (const Column& one : schema) known.emplace_back(one.name);
  refuse(key, fmt::format("the source has no column \"{}\"; {}", name, suggestion(name, known)));
}

std::span<const double> require_values(const Index& index, std::string_view key,
                                       std::string_view name) {
  const auto values = index.values(require_column(index, key, name));
  if (!values.empty()) return values;
  refuse(key, fmt::format("listing the source does not give one number a sample in \"{}\", as it "
                          "does in a manifest's column of numbers, or through your own source's "
                          "number()",
                          name));
}

}  // namespace stoker
