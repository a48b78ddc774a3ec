#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pipeline/order/mixture/blend.hpp"
#include "stoker/wrappers.hpp"

namespace stoker {

/// Deals all the draws of a run to a mixture's parts, with a `Blend` for each stage.
class Schedule {
 public:
  /// `sizes` are the weights if the parts have none.
  Schedule(const Mixture& mixture, std::span<const std::int64_t> sizes, std::uint64_t seed);

  [[nodiscard]] Blend::Draw at(std::int64_t number) const;

  /// How many of the first `draws` each part gets.
  [[nodiscard]] std::vector<std::int64_t> counts(std::int64_t draws) const;

 private:
  struct Stage {
    std::int64_t start = 0;
    Blend blend;
    std::vector<std::int64_t> counts_before;
  };

  [[nodiscard]] const Stage& stage_at(std::int64_t number) const;

  std::vector<Stage> stages_;
};

}  // namespace stoker
