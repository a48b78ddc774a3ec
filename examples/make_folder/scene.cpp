#include "scene.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <random>

namespace {

using Color = std::array<double, 3>;

/// A hue in turns, as far from the gray `light` as `strength` says.
Color color_of(double hue, double light, double strength) {
  const auto wave = [&](double phase) {
    return 255 * (light + (strength * std::cos(2 * std::numbers::pi * (hue - phase))));
  };
  return {wave(0), wave(1.0 / 3), wave(2.0 / 3)};
}

void blend(Image& image, unsigned x, unsigned y, const Color& color, double opacity) {
  std::uint8_t* pixel = &image.values[((std::size_t{y} * image.width) + x) * color.size()];
  for (const double level : color) {
    *pixel = static_cast<std::uint8_t>(*pixel + ((level - *pixel) * opacity));
    ++pixel;
  }
}

void paint_gradient(Image& image, const Color& top_left, const Color& bottom_right) {
  for (unsigned y = 0; y < image.height; ++y) {
    for (unsigned x = 0; x < image.width; ++x) {
      blend(image, x, y, top_left, 1);
      blend(image, x, y, bottom_right, static_cast<double>(x + y) / (image.width + image.height));
    }
  }
}

struct Figure {
  double x;
  double y;
  double radius;
  double angle;
  Color color;
  double opacity;
};

void paint_figure(Image& image, const Shape& shape, const Figure& figure) {
  const auto inside = [](double value, unsigned extent) {
    return static_cast<unsigned>(std::clamp<double>(value, 0, extent));
  };
  const double reach = figure.radius + 2;
  const double cosine = std::cos(figure.angle) / figure.radius;
  const double sine = std::sin(figure.angle) / figure.radius;
  const unsigned right = inside(figure.x + reach, image.width);
  const unsigned bottom = inside(figure.y + reach, image.height);
  for (unsigned y = inside(figure.y - reach, image.height); y < bottom; ++y) {
    for (unsigned x = inside(figure.x - reach, image.width); x < right; ++x) {
      const double dx = x - figure.x;
      const double dy = y - figure.y;
      const double pixels_outside =
          figure.radius * shape.distance((dx * cosine) + (dy * sine), (dy * cosine) - (dx * sine));
      const double coverage = std::min(0.5 - pixels_outside, 1.0);
      if (coverage > 0) blend(image, x, y, figure.color, coverage * figure.opacity);
    }
  }
}

}  // namespace

Image paint_scene(const Shape& shape, unsigned seed) {
  std::mt19937 bits(seed);
  const auto between = [&bits](double low, double high) {
    return low + ((high - low) * static_cast<double>(bits()) * 0x1p-32);
  };
  Image image{.width = static_cast<unsigned>(between(320, 560)),
              .height = static_cast<unsigned>(between(280, 460))};
  image.values.resize(std::size_t{image.width} * image.height * 3);
  const double width = image.width;
  const double height = image.height;
  const double side = std::min(width, height);

  const double hue = between(0, 1);
  paint_gradient(image, color_of(hue, 0.88, 0.09), color_of(hue + 0.15, 0.74, 0.16));
  for (int i = 0; i < 12; ++i) {
    paint_figure(image, shape,
                 {between(0, width), between(0, height), side * between(0.04, 0.12), between(-1, 1),
                  color_of(hue + between(-0.2, 0.3), 0.62, 0.3), between(0.3, 0.7)});
  }
  paint_figure(
      image, shape,
      {width * between(0.42, 0.58), height * between(0.42, 0.58), side * between(0.26, 0.4),
       between(-0.4, 0.4), color_of(hue + between(0.35, 0.65), 0.48, 0.36), 1});
  return image;
}
