#pragma once

// How one item of a drawn stream lies in its block: an `ItemPart` for each column, and then the
// columns' bytes. An item that has a fault has only one part, whose bytes are the message.

#include <cstdint>

#include "base/tensor/shape.hpp"
#include "stoker/dtype.hpp"

namespace stoker {

struct ItemPart {
  enum class Kind : std::uint8_t { absent, present, bad, unfit };

  static constexpr std::size_t kAlignment = 16;

  Kind kind = Kind::absent;
  DType dtype = DType::uint8;
  Shape shape{};
  std::uint64_t offset = 0;  ///< From the start of the block.
  std::uint64_t size = 0;
};

}  // namespace stoker
