#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/tensor/buffer.hpp"
#include "base/tensor/packing.hpp"
#include "base/tensor/shape.hpp"

namespace stoker::gpu {

/// Gathers the kernels' lists of items in pinned memory, so that one copy takes all to the GPU.
/// The caller has made sure that they fit.
struct ItemTable {
  static constexpr std::size_t kAlignment = 16;

  std::uint8_t* on_host = nullptr;
  const std::uint8_t* on_device = nullptr;
  std::size_t used = 0;

  /// Returns the address that the list will have on the GPU.
  template <class Item>
  const Item* add(const std::vector<Item>& items) {
    static_assert(alignof(Item) <= kAlignment);
    const std::size_t at = round_up(used, kAlignment);
    copy_bytes(bytes_of(items), on_host + at);
    used = at + std::span(items).size_bytes();
    return reinterpret_cast<const Item*>(on_device + at);
  }
};

}  // namespace stoker::gpu
