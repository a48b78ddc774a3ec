#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace stoker {

/// Converts a signed count, which must not be negative, to a size.
constexpr std::size_t to_size(std::int64_t count) { return static_cast<std::size_t>(count); }

constexpr std::size_t round_up(std::size_t value, std::size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// The extents of one sample's value. It has no pointers, so it can be put in shared memory.
struct Shape {
  static constexpr std::size_t kMaxRank = 7;

  std::uint32_t rank = 0;
  std::array<std::int32_t, kMaxRank> extents{};

  static constexpr Shape of(std::initializer_list<std::int32_t> list) {
    Shape shape;
    for (const std::int32_t extent : list) shape.extents.at(shape.rank++) = extent;
    return shape;
  }

  [[nodiscard]] constexpr std::size_t elements() const {
    std::size_t count = 1;
    for (std::size_t i = 0; i < rank; ++i) count *= to_size(extents[i]);
    return count;
  }

  friend constexpr bool operator==(const Shape&, const Shape&) = default;
};

}  // namespace stoker
