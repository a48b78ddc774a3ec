#pragma once

// The order is planned from labels, numbers and lengths in the index, before any sample is read. A
// map's function may change any of them. This decides which of the source's still hold.

#include <optional>
#include <span>
#include <vector>

#include "workers/wrappers/map_call.hpp"

namespace stoker {

/// Something that the order needs to know about one of a map's columns, in every sample.
struct MapFact {
  enum class Kind : std::uint32_t { label, value, length };

  /// In place of an inner column: no column has it, so the workers must find it.
  static constexpr std::uint32_t kSurveyed = UINT32_MAX;

  Kind kind = Kind::label;
  std::uint32_t column = 0;
  std::uint32_t from = kSurveyed;  ///< The inner source's column that has it. Any, for a label.

  /// The fact in a sample's values, as an index would hold it. Those of a bad sample are empty.
  [[nodiscard]] double in(std::span<const std::optional<Datum>> values) const;

  /// The fact as an index has it for a sample, in its column `number`.
  [[nodiscard]] double listed(const Index& index, std::size_t number, std::int64_t sample) const;

  /// Whether an index has this value there.
  [[nodiscard]] bool agrees(double found, const Index& index, std::size_t number,
                            std::int64_t sample) const;
};

std::size_t surveyed_among(std::span<const MapFact> facts);

struct MapFacts {
  std::vector<MapFact> facts;
  bool keeps_classes = true;
};

/// Tries the function on the samples most likely to show a change: some of each class, and those
/// with the least and the greatest lengths and numbers. `schema` is the function's own. Columns of
/// numbers that the order needs and that the function drops are added to it.
MapFacts find_facts(const ColumnUse& use, const Map& map, const Index& inner, MapCall& call,
                    Schema& schema, const std::function<void()>& alive);

}  // namespace stoker
