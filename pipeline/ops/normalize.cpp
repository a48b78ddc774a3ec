#include <algorithm>
#include <cmath>
#include <limits>

#include "base/text/text.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

float narrow(const FieldBuilder& field, std::string_view key, double value) {
  if (std::abs(value) > std::numeric_limits<float>::max()) {
    field.refuse(key, fmt::format("{} does not fit a float32", value));
  }
  return static_cast<float>(value);
}

/// Pixels from 0 to 1 have a mean of at most 1 and a deviation of at most 0.5. A little more is
/// left for those who only want to shift or shrink them.
bool is_on_scale_of_255(const OneOrMore<double>& given) {
  return std::ranges::any_of(given.values, [](double value) { return value > 2 && value <= 255; });
}

std::string divided_by_255(const OneOrMore<double>& given) {
  std::string text;
  for (const double value : given.values) {
    text += fmt::format("{}{:.6g}", text.empty() ? "" : ", ", value / 255);
  }
  return given.values.size() == 1 ? text : "[" + text + "]";
}

void require_unit_scale(const Normalize& op, const FieldBuilder& field) {
  const bool mean = is_on_scale_of_255(op.mean);
  const bool deviation = is_on_scale_of_255(op.std);
  if (!mean && !deviation) return;
  // If the mean is on the scale of 255, any given std is on that scale too, even a std of 1.
  const Normalize defaults;
  std::string remedy;
  if (mean) remedy = "mean " + divided_by_255(op.mean);
  if (op.std.values != defaults.std.values) {
    remedy += fmt::format("{}std {}", remedy.empty() ? "" : " and ", divided_by_255(op.std));
  }
  field.refuse(
      mean ? "mean" : "std",
      "it is on the scale of 0 to 255, but pixels are divided by 255 first; write " + remedy);
}

// A channel has only 256 values, so the formula is worked out once for each, here on the host.
void compile_normalize(const Normalize& op, FieldBuilder& field) {
  const std::vector<double> means = field.per_channel("mean", op.mean);
  const std::vector<double> deviations = field.per_channel("std", op.std);
  require_unit_scale(op, field);
  const Encoding encoding = field.float_encoding_of(op.dtype);
  std::vector<std::uint32_t> lookup;
  for (std::size_t c = 0; c < deviations.size(); ++c) {
    const float mean = narrow(field, "mean", means[c]);
    const float deviation = narrow(field, "std", deviations[c]);
    if (!std::isnormal(deviation)) field.refuse("std", "it must not be zero");
    for (int value = 0; value < 256; ++value) {
      lookup.push_back(
          encoded(encoding, ((static_cast<float>(value) / 255.0F) - mean) / deviation));
    }
  }
  field.convert(op.dtype, op.layout, std::move(lookup));
}

}  // namespace

const OpKind<Normalize> kinds::kNormalize{
    .summary = "Computes `(x / 255 - mean) / std`.",
    .compile = compile_normalize,
};

}  // namespace stoker
