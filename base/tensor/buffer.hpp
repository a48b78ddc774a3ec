#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace stoker {

using Bytes = std::span<const std::uint8_t>;
using MutableBytes = std::span<std::uint8_t>;

/// Returns the end of the copy. GCC 12's `std::ranges::copy` would move one byte at a time.
inline std::uint8_t* copy_bytes(Bytes from, std::uint8_t* to) {
  return std::copy_n(from.data(), from.size(), to);
}

/// Memory that is used again for sample after sample, without being cleared.
class Buffer {
 public:
  /// Vector code may read this far past the end of what `take` returns.
  static constexpr std::size_t kSlack = 64;

  /// Returns `size` uninitialised bytes, and invalidates what the last call returned.
  MutableBytes take(std::size_t size) {
    // One huge sample must not keep its memory for the rest of the run.
    constexpr std::size_t kKeep = std::size_t{64} << 20;
    if (!data_ || size > capacity_ || (capacity_ > kKeep && size < capacity_ / 4)) {
      data_.reset();
      capacity_ = size + (size / 4);
      data_ = std::make_unique_for_overwrite<std::uint8_t[]>(capacity_ + kSlack);
    }
    return {data_.get(), size};
  }

 private:
  std::unique_ptr<std::uint8_t[]> data_;
  std::size_t capacity_ = 0;
};

}  // namespace stoker
