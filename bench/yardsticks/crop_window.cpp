#include "bench/yardsticks/crop_window.hpp"

#include <algorithm>
#include <cmath>

namespace stoker::yardstick {
namespace {

constexpr double kSmallestScale = 0.08;
constexpr double kWidestRatio = 4.0 / 3.0;
constexpr int kAttempts = 10;

int rounded(double value) { return static_cast<int>(std::lround(value)); }

}  // namespace

Window draw_crop_window(int image_width, int image_height, std::mt19937& random) {
  std::uniform_real_distribution scale(kSmallestScale, 1.0);
  std::uniform_real_distribution log_ratio(-std::log(kWidestRatio), std::log(kWidestRatio));
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const double area = scale(random) * image_width * image_height;
    const double ratio = std::exp(log_ratio(random));
    const int width = rounded(std::sqrt(area * ratio));
    const int height = rounded(std::sqrt(area / ratio));
    if (width < 1 || width > image_width || height < 1 || height > image_height) continue;
    return {.left = std::uniform_int_distribution(0, image_width - width)(random),
            .top = std::uniform_int_distribution(0, image_height - height)(random),
            .width = width,
            .height = height};
  }
  const int width = std::min(image_width, rounded(image_height * kWidestRatio));
  const int height = std::min(image_height, rounded(image_width * kWidestRatio));
  return {.left = (image_width - width) / 2,
          .top = (image_height - height) / 2,
          .width = width,
          .height = height};
}

}  // namespace stoker::yardstick
