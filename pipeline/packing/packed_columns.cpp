#include "pipeline/packing/packed_columns.hpp"

#include <algorithm>

#include "base/math/random.hpp"
#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "pipeline/pixels/elements.hpp"
#include "pipeline/plan/value_type.hpp"
#include "stoker/faults.hpp"

namespace stoker {
namespace {

constexpr std::int64_t kLongestRow = std::int64_t{1} << 24;
constexpr std::size_t kMostRowElements = std::size_t{1} << 28;

bool is_made_by_packing(const Column& column) {
  const Schema ids = {{std::string(kPositionIds)}, {std::string(kSegmentIds)}};
  return column_named(ids, column.name) < ids.size();
}

bool is_sequence(const Column& column) {
  return column.kind == Column::Kind::tensor && column.shape.rank > 0;
}

[[noreturn]] void refuse_missing(std::string_view where, std::string_view name,
                                 const Schema& documents) {
  refuse(where, fmt::format("the source has no column \"{}\"; {}", name,
                            suggestion(name, names_in(documents))));
}

/// Those whose lengths vary, or if there are none, those of a fixed length.
std::vector<std::size_t> all_sequences(const Schema& documents) {
  std::vector<std::size_t> found;
  for (const bool varies : {true, false}) {
    for (std::size_t number = 0; number < documents.size(); ++number) {
      const Column& column = documents[number];
      if (is_sequence(column) && column.varies() == varies && !is_made_by_packing(column)) {
        found.push_back(number);
      }
    }
    if (!found.empty()) break;
  }
  return found;
}

std::vector<std::size_t> columns_to_pack(const Packed& spec, const Schema& documents,
                                         std::span<const std::string> read,
                                         std::string_view where) {
  const std::string key = member_path(where, "columns");
  std::vector<std::size_t> chosen;
  for (const std::string& name : spec.columns) {
    const std::size_t number = column_named(documents, name);
    if (number == documents.size()) refuse_missing(key, name, documents);
    if (std::ranges::count(chosen, number) > 0) {
      refuse(key, fmt::format("\"{}\" is there twice", name));
    }
    if (is_made_by_packing(documents[number])) {
      refuse(key, fmt::format("packing makes a column \"{}\" of its own; leave it out", name));
    }
    chosen.push_back(number);
  }
  if (!chosen.empty()) return chosen;

  for (const std::string& name : read) {
    for (const std::size_t number : columns_named(documents, name)) {
      if (std::ranges::count(chosen, number) == 0 && !is_made_by_packing(documents[number])) {
        chosen.push_back(number);
      }
    }
  }
  if (chosen.empty() && !read.empty()) refuse_missing(where, read.front(), documents);
  if (chosen.empty()) chosen = all_sequences(documents);
  if (!chosen.empty()) return chosen;
  refuse(where, fmt::format("the source has no sequence of numbers to pack, only {}; turn text "
                            "into tokens with a Map",
                            list_of(names_in(documents), "and")));
}

void set_padding(PackedColumn& packed, double value, std::string_view where) {
  std::string problem;
  for (const DType dtype : {packed.stored, DType::int32, DType::int64}) {
    if (dtype != packed.stored && size_of(dtype) <= size_of(packed.stored)) continue;
    try {
      packed.padding = pattern_of(value, dtype);
      packed.column.dtype = dtype;
      return;
    } catch (const BadData& fault) {
      if (problem.empty()) problem = fault.what();
    }
  }
  refuse(member_path(member_path(where, "pad"), packed.column.name), problem);
}

}  // namespace

void check_packed(const Packed& spec, std::string_view where) {
  if (spec.length >= 1 && spec.length <= kLongestRow) return;
  refuse(member_path(where, "length"),
         fmt::format("expected a number from 1 to {}, found {}", kLongestRow, spec.length));
}

std::vector<PackedColumn> packed_columns(const Packed& spec, const Schema& documents,
                                         std::span<const std::string> read,
                                         std::string_view where) {
  check_packed(spec, where);
  std::map<std::size_t, double> pads;
  for (const auto& [name, value] : spec.pad) {
    const std::size_t number = column_named(documents, name);
    if (number == documents.size()) refuse_missing(member_path(where, "pad"), name, documents);
    pads[number] = value;
  }
  std::vector<PackedColumn> columns;
  for (const std::size_t number : columns_to_pack(spec, documents, read, where)) {
    const Column& column = documents[number];
    PackedColumn packed{column, number, column.dtype};
    packed.column.shape.extents[0] = 1;
    packed.elements = packed.column.shape.elements();
    if (!is_sequence(column) || packed.elements == 0) {
      refuse(where, fmt::format(R"(the column "{}" holds {}, and only sequences of numbers can be )"
                                "packed{}",
                                column.name, to_string(ValueType::of(column)),
                                column.is_text ? "; turn text into tokens with a Map" : ""));
    }
    if (packed.elements > kMostRowElements / to_size(spec.length)) {
      refuse(member_path(where, "length"),
             fmt::format(R"(a row of "{}" would have more than the limit of {} numbers)",
                         column.name, kMostRowElements));
    }
    packed.column.shape.extents[0] = static_cast<std::int32_t>(spec.length);
    const int usual = column.name == kLabelsColumn ? kIgnoredLabel : 0;
    set_padding(packed, pads.contains(number) ? pads[number] : usual, where);
    columns.push_back(std::move(packed));
  }
  return columns;
}

Schema schema_of_rows(std::span<const PackedColumn> columns) {
  Schema schema;
  for (const PackedColumn& packed : columns) schema.push_back(packed.column);
  const Shape row = Shape::of({schema.front().shape.extents[0]});
  schema.push_back({std::string(kPositionIds), Column::Kind::tensor, DType::int64, row});
  schema.push_back({std::string(kSegmentIds), Column::Kind::tensor, DType::int32, row});
  return schema;
}

std::uint64_t hash_of_packing(const Packed& spec) {
  Hash hash = Hash().add(Packed::name).add(to_size(spec.length));
  return hash.add(static_cast<std::uint64_t>(spec.method)).add(spec.seed).value();
}

}  // namespace stoker
