#include "pipeline/packing/best_fit.hpp"

#include <bit>
#include <utility>

#include "base/tensor/shape.hpp"

namespace stoker {
namespace {

/// A set of small numbers. Each bit of a level says whether a word of the level below has any.
class RoomSet {
 public:
  static constexpr std::size_t kNone = SIZE_MAX;

  /// Numbers are at most `greatest`.
  explicit RoomSet(std::size_t greatest) {
    for (; levels_.empty() || greatest > 0; greatest /= 64)
      levels_.emplace_back((greatest / 64) + 2);
  }

  void insert(std::size_t number) {
    for (std::vector<std::uint64_t>& level : levels_) {
      level[number / 64] |= std::uint64_t{1} << (number % 64);
      number /= 64;
    }
  }

  void erase(std::size_t number) {
    for (std::vector<std::uint64_t>& level : levels_) {
      level[number / 64] &= ~(std::uint64_t{1} << (number % 64));
      number /= 64;
      if (level[number] != 0) return;
    }
  }

  [[nodiscard]] std::size_t least_from(std::size_t number) const {
    for (std::size_t level = 0; level < levels_.size(); ++level, number = (number / 64) + 1) {
      const std::uint64_t rest = levels_[level][number / 64] >> (number % 64);
      if (rest == 0) continue;
      number += to_size(std::countr_zero(rest));
      while (level-- > 0)
        number = (number * 64) + to_size(std::countr_zero(levels_[level][number]));
      return number;
    }
    return kNone;
  }

 private:
  std::vector<std::vector<std::uint64_t>> levels_;
};

/// The numbers of the items, by a stable counting sort.
std::vector<std::uint32_t> largest_first(std::span<const std::int32_t> sizes, std::size_t length) {
  std::vector<std::uint32_t> starts(length + 1);
  for (const std::int32_t size : sizes) ++starts[length - to_size(size)];
  for (std::uint32_t sum = 0; std::uint32_t& start : starts) sum += std::exchange(start, sum);
  std::vector<std::uint32_t> order(sizes.size());
  for (std::uint32_t item = 0; item < sizes.size(); ++item) {
    order[starts[length - to_size(sizes[item])]++] = item;
  }
  return order;
}

}  // namespace

Fitted best_fit(std::span<const std::int32_t> sizes, std::int32_t length) {
  Fitted fitted{std::vector<std::int32_t>(sizes.size(), Fitted::kNoRow)};
  // The rows that have some amount of room left are a stack, linked through `below`.
  std::vector<std::int32_t> top(to_size(length) + 1, Fitted::kNoRow);
  std::vector<std::int32_t> below;
  RoomSet rooms(to_size(length));
  for (const std::uint32_t item : largest_first(sizes, to_size(length))) {
    const std::size_t size = to_size(sizes[item]);
    if (size == 0) break;
    std::size_t room = rooms.least_from(size);
    std::int32_t row = fitted.rows;
    if (room == RoomSet::kNone) {
      room = to_size(length);
      below.push_back(Fitted::kNoRow);
      ++fitted.rows;
    } else {
      row = top[room];
      top[room] = below[to_size(row)];
      if (top[room] == Fitted::kNoRow) rooms.erase(room);
    }
    fitted.row_of[item] = row;
    if (room == size) continue;
    below[to_size(row)] = std::exchange(top[room - size], row);
    rooms.insert(room - size);
  }
  return fitted;
}

}  // namespace stoker
