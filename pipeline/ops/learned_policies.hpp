#pragma once

#include <array>
#include <cstdint>

#include "stoker/ops.hpp"

namespace stoker {

/// In torchvision's order. Those up to `sharpness` have a sign, and up to `solarize` a magnitude.
enum class AugmentOperation : std::uint8_t {
  identity,
  shear_x,
  shear_y,
  translate_x,
  translate_y,
  rotate,
  brightness,
  color,
  contrast,
  sharpness,
  posterize,
  solarize,
  autocontrast,
  equalize,
  invert,  ///< Only the learned policies use it.
};

struct PolicyStep {
  AugmentOperation operation;
  double p;
  int bin = 0;  ///< The magnitude, from 0 to 9.
};

/// An image goes through the two steps of one of the pairs.
using LearnedPolicy = std::array<std::array<PolicyStep, 2>, 25>;

const LearnedPolicy& learned_policy(AutoAugment::Policy policy);

}  // namespace stoker
