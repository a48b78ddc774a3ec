#pragma once

#include <cstddef>
#include <cstdint>

namespace stoker {

/// Page-aligned memory that can grow. Growing may change its address, but copies nothing.
class Pages {
 public:
  Pages() = default;
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  /// Throws Error if there is no such memory.
  std::uint8_t* at_least(std::size_t bytes) {
    if (bytes > size_) grow(bytes);
    return data_;
  }

 private:
  void grow(std::size_t bytes);

  std::uint8_t* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace stoker
