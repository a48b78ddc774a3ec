#pragma once

#include <vector>

#include "gpu_collate/collate/item_table.hpp"
#include "gpu_collate/collate/work.hpp"

namespace stoker::gpu {

/// The stages of one decoder (see team.hpp), in the order in which they run, and the type that
/// describes one image to them.
template <class ItemType, class... Each>
struct Stages {
  static_assert(sizeof...(Each) <= DecodeWork::kMostStages);
  using Item = ItemType;

  /// The most that `plan` adds to an ItemTable for one image, padding included.
  static constexpr std::size_t kItemBytes =
      sizeof(Item) + (sizeof...(Each) * sizeof(int)) + (2 * ItemTable::kAlignment);

  /// Calls `visit(stage, its number)` for each.
  template <class Visit>
  static void for_each(const Visit& visit) {
    int number = 0;
    (visit(Each{}, number++), ...);
  }

  /// Puts the items in the table, and returns the launch that takes them through every stage.
  static DecodeWork plan(DeviceDecoder decoder, const std::vector<Item>& items, ItemTable& table) {
    DecodeWork work{decoder, table.add(items), static_cast<int>(items.size())};
    std::vector<int> ends;
    ends.reserve(sizeof...(Each) * items.size());
    for_each([&](auto stage, int number) {
      for (const Item& item : items) ends.push_back(work.teams[number] += stage.count(item));
    });
    work.ends = table.add(ends);
    return work;
  }
};

}  // namespace stoker::gpu
