#pragma once

#include <random>

namespace stoker::yardstick {

struct Window {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;
};

// Draws a window as torchvision's RandomResizedCrop does with its default scale and ratio.
Window draw_crop_window(int image_width, int image_height, std::mt19937& random);

}  // namespace stoker::yardstick
