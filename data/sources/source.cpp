#include "data/sources/source.hpp"

#include <stdexcept>
#include <utility>
#include <variant>

#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "data/sources/source_kind.hpp"

namespace stoker {

Source::Located Source::locate(const Index& index, std::int64_t sample,
                               std::span<const std::size_t> columns) {
  for (const std::size_t column : columns) {
    if (!has(index, sample, column)) continue;
    Located located{column, open(index, sample, column)};
    require_within_limit(located.value.size());
    return located;
  }
  constexpr std::size_t kMostNamed = 32;
  const Schema& schema = index.catalog().schema;
  std::vector<std::string_view> wanted;
  for (const std::size_t column : columns) wanted.emplace_back(schema[column].name);
  std::vector<std::string_view> found;
  for (std::size_t column = 0; column < schema.size() && found.size() < kMostNamed; ++column) {
    if (has(index, sample, column)) found.emplace_back(schema[column].name);
  }
  throw BadData(fmt::format("the sample has no {}; it has {}", list_of(wanted),
                            found.empty() ? "nothing" : list_of(found, "and")));
}

std::vector<Value> Source::stored_values(const Index& index, std::int64_t sample) {
  std::vector<Value> values;
  for (std::size_t column = 0; column < index.catalog().schema.size(); ++column) {
    if (has(index, sample, column)) values.push_back(open(index, sample, column));
  }
  return values;
}

void Source::prefetch(const Index& index, std::int64_t sample, std::size_t column) {
  try {
    hint(index, sample, column);
  } catch (const BadData&) {  // NOLINT(bugprone-empty-catch): the read reports it
  } catch (const IoFault&) {  // NOLINT(bugprone-empty-catch)
  }
}

void Source::require_within_limit(std::uint64_t bytes) const {
  if (std::cmp_less_equal(bytes, limits_.sample_bytes)) return;
  throw BadData(fmt::format("it has {} bytes, more than limits.sample_bytes ({})", bytes,
                            limits_.sample_bytes));
}

std::unique_ptr<Source> open_source(const SourceSpec& spec, const Limits& limits) {
  return std::visit(
      [&]<class Spec>(const Spec& one) -> std::unique_ptr<Source> {
        if constexpr (Described<Spec>) return kinds::of(one).open(one, limits);
        throw std::invalid_argument(fmt::format("{} is not a built-in source", one.name));
      },
      spec);
}

}  // namespace stoker
