#pragma once

#include <cstdint>

#include "base/math/host_device.hpp"

namespace stoker {

/// ITU-R 601 luma in 16-bit fixed point, as Pillow's `convert` has it. This is not a JPEG's Y
/// plane, which can differ by a level.
STOKER_HOST_DEVICE constexpr std::uint8_t luma(unsigned red, unsigned green, unsigned blue) {
  return static_cast<std::uint8_t>(((red * 19595) + (green * 38470) + (blue * 7471) + 32768) >>
                                   16U);
}

}  // namespace stoker
