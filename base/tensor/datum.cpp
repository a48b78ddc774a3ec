#include "stoker/datum.hpp"

#include <fmt/core.h>

#include "stoker/errors.hpp"

namespace stoker {

Datum::Datum(DType dtype, std::vector<std::int64_t> shape)
    : is_tensor_(true), dtype_(dtype), shape_(std::move(shape)) {
  if (dtype > DType::float64) throw Error("a tensor's dtype is not one of DType's");
  auto size = static_cast<std::int64_t>(size_of(dtype));
  for (const std::int64_t extent : shape_) {
    if (extent < 0 || __builtin_mul_overflow(size, extent, &size)) {
      throw Error(fmt::format("a tensor cannot have an extent of {} here", extent));
    }
  }
  bytes_.resize(static_cast<std::size_t>(size));
}

Datum Datum::from_bytes(std::vector<std::uint8_t> bytes) {
  Datum datum;
  datum.bytes_ = std::move(bytes);
  return datum;
}

Datum Datum::from_bytes(std::string_view text) {
  return from_bytes(std::vector<std::uint8_t>(text.begin(), text.end()));
}

void Datum::require(DType expected) const {
  if (dtype_ == expected) return;
  throw Error(fmt::format("the value holds {}, and its elements were asked for as {}",
                          is_tensor_ ? name_of(dtype_) : "bytes", name_of(expected)));
}

}  // namespace stoker
