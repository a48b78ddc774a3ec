#pragma once

#include "gpu_collate/collate/work.hpp"

namespace stoker::gpu {

/// The stages of one decoder (see team.hpp), in the order in which they run, and the type that
/// describes one image to them.
template <class ItemType, class... Each>
struct Stages {
  static_assert(sizeof...(Each) <= DecodeWork::kMostStages);
  using Item = ItemType;
  static constexpr std::size_t kCount = sizeof...(Each);

  /// Calls `visit(stage, its number)` for each.
  template <class Visit>
  static void for_each(const Visit& visit) {
    int number = 0;
    (visit(Each{}, number++), ...);
  }
};

}  // namespace stoker::gpu
