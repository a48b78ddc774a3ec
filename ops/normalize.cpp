#include <bit>
#include <cmath>
#include <limits>

#include "core/text.hpp"
#include "ops/field_builder.hpp"

namespace stoker {
namespace {

std::uint32_t bits_of(float value, DType dtype) {
  if (dtype == DType::float16) return Float16::from_float(value).bits;
  if (dtype == DType::bfloat16) return BFloat16::from_float(value).bits;
  return std::bit_cast<std::uint32_t>(value);
}

float narrow(const FieldBuilder& field, std::string_view key, double value) {
  if (std::abs(value) > std::numeric_limits<float>::max()) {
    field.refuse(key, fmt::format("{} does not fit a float32", value));
  }
  return static_cast<float>(value);
}

}  // namespace

// A channel has only 256 values, so the formula is worked out once for each, here on the host.
void add_op(const Normalize& op, FieldBuilder& field) {
  const std::vector<double> means = field.per_channel("mean", op.mean);
  const std::vector<double> deviations = field.per_channel("std", op.std);
  if (op.dtype != DType::float32 && op.dtype != DType::float16 && op.dtype != DType::bfloat16) {
    field.refuse("dtype", fmt::format(R"(expected "float32", "float16" or "bfloat16", found "{}")",
                                      name_of(op.dtype)));
  }
  std::vector<std::uint32_t> lookup;
  for (std::size_t c = 0; c < deviations.size(); ++c) {
    const float mean = narrow(field, "mean", means[c]);
    const float deviation = narrow(field, "std", deviations[c]);
    if (!std::isnormal(deviation)) field.refuse("std", "it must not be zero");
    for (int value = 0; value < 256; ++value) {
      lookup.push_back(
          bits_of(((static_cast<float>(value) / 255.0F) - mean) / deviation, op.dtype));
    }
  }
  field.convert(op.dtype, op.layout, std::move(lookup));
}

}  // namespace stoker
