#include <fmt/core.h>

#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

constexpr std::size_t kLevelsInTable = 256;

void compile_map_levels(const MapLevels& op, FieldBuilder& field) {
  if (op.table.empty() || op.table.size() % kLevelsInTable != 0) {
    field.refuse("table", fmt::format("expected 256 numbers, or 256 for each channel; found {}",
                                      op.table.size()));
  }
  const Encoding encoding = field.float_encoding_of(op.dtype);
  const double greatest = encoding == Encoding::float16 ? 65504 : 1e38;
  std::vector<std::size_t> starts;
  for (std::size_t at = 0; at < op.table.size(); at += kLevelsInTable) starts.push_back(at);
  std::vector<std::uint32_t> lookup;
  for (const std::size_t start : field.per_channel("table", OneOrMore<std::size_t>(starts))) {
    for (const double value : std::span(op.table).subspan(start, kLevelsInTable)) {
      field.require_between("table", value, -greatest, greatest);
      lookup.push_back(encoded(encoding, static_cast<float>(value)));
    }
  }
  field.convert(op.dtype, op.layout, std::move(lookup));
}

}  // namespace

const OpKind<MapLevels> kinds::kMapLevels{
    .summary = "Replaces each level from 0 to 255 with its entry in a table.",
    .compile = compile_map_levels,
};

}  // namespace stoker
