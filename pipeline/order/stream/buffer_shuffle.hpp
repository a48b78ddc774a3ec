#pragma once

#include <algorithm>
#include <cstdint>

#include "base/math/permutation.hpp"
#include "base/math/random.hpp"
#include "base/tensor/shape.hpp"
#include "pipeline/spec/pipeline_spec.hpp"

namespace stoker {

/// The items that a stream shuffles together, which is 1 if it is not shuffled.
inline std::int64_t shuffle_buffer(const PipelineSpec& spec) {
  constexpr std::int64_t kDefaultBuffer = 1024;
  return spec.order.shuffle ? spec.order.buffer.value_or(kDefaultBuffer) : 1;
}

/// Shuffles a stream by permuting each window of consecutive items. Which item comes at which turn
/// is a pure function, so a resume needs only to draw the current window again.
class WindowShuffle {
 public:
  WindowShuffle(std::uint64_t seed, std::int64_t window)
      : key_(Hash().add(seed).add("buffer")), window_(window) {}

  [[nodiscard]] std::int64_t window() const { return window_; }

  /// Neither this turn nor a later one takes an item before this.
  [[nodiscard]] std::int64_t first_needed(std::int64_t turn) const {
    return turn - (turn % window_);
  }

  /// This turn's item is decided once so many are drawn, or the stream has ended.
  [[nodiscard]] std::int64_t end_needed(std::int64_t turn) const {
    return first_needed(turn) + window_;
  }

  /// `length` is the stream's, or else any count from `end_needed(turn)` up. It is above `turn`.
  [[nodiscard]] std::int64_t item(std::int64_t epoch, std::int64_t lane, std::int64_t turn,
                                  std::int64_t length) const {
    if (window_ == 1) return turn;
    const std::int64_t first = first_needed(turn);
    const Hash key = Hash(key_).add(to_size(epoch)).add(to_size(lane)).add(to_size(first));
    return first + permute(key.value(), std::min(window_, length - first), turn - first);
  }

 private:
  Hash key_;
  std::int64_t window_;
};

}  // namespace stoker
