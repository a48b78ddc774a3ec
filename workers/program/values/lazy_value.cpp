#include "workers/program/values/lazy_value.hpp"

#include <fmt/core.h>

#include "base/system/faults.hpp"

namespace stoker {

void LazyValue::set_limited_type(const TensorType& type) {
  if (!is_within(type.shape, to_size(limits().sample_bytes) / size_of(type.dtype))) {
    throw BadData(fmt::format("it would be {}, which is past limits.sample_bytes ({})",
                              to_string(type), limits().sample_bytes));
  }
  set_type(type);
}

std::int32_t checked_extent(std::uint64_t extent) {
  if (extent <= INT32_MAX) return static_cast<std::int32_t>(extent);
  throw BadData(fmt::format("it has an axis of {}, past the limit of {}", extent, INT32_MAX));
}

}  // namespace stoker
