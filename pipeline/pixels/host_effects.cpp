#include "pipeline/pixels/host_effects.hpp"

#include <algorithm>

#include "pipeline/pixels/effects/effect_runner.hpp"

namespace stoker {
namespace {

/// Work is taken by value, so that the compiler knows that no store to a pixel changes it.
struct OneThread {
  template <class Work>
  void each(int count, Work work) const {
    for (int i = 0; i < count; ++i) work(i);
  }

  template <class Work>
  void each(Rect rect, Work work) const {
    for (int y = rect.y.begin; y < rect.y.end; ++y) {
      for (int x = rect.x.begin; x < rect.x.end; ++x) work(x, y);
    }
  }

  static void tally(int& counter) { ++counter; }
};

}  // namespace

void apply_effects(std::span<const Effect> effects, const ImageView& image, std::uint8_t* canvas,
                   const PixelFormat& format, std::span<const std::uint32_t> lookup,
                   std::uint8_t* out) {
  const EffectJob job{{image.rect.x.size(), image.rect.y.size()},
                      effects.data(),
                      static_cast<int>(effects.size()),
                      image.data,
                      out};
  const PixelFormat own{image.channels, format.element_bytes, format.planar};
  EffectScratch scratch;
  if (image.channels == 1) {
    EffectRunner<1, OneThread>({}, scratch, job, canvas, own, lookup.data()).run();
  } else {
    EffectRunner<3, OneThread>({}, scratch, job, canvas, own, lookup.data()).run();
  }
}

void warp_nearest(std::span<const double, 6> matrix, const ImageView& in, const std::uint8_t* fill,
                  std::uint8_t* out) {
  Effect effect{Effect::Form::warp};
  std::ranges::copy(matrix, effect.matrix);
  const Warp<1> warp(effect, {nullptr, {in.rect.x.size(), in.rect.y.size()}});
  const bool in_fixed_point = warp.is_in_fixed_point();
  OneThread().each(in.rect, [&](int x, int y) {
    const std::int64_t number = warp.nearest_number(x, y, in_fixed_point);
    const std::uint8_t* const from = number < 0 ? fill : in.data + (number * in.channels);
    for (int byte = 0; byte < in.channels; ++byte) *out++ = from[byte];
  });
}

}  // namespace stoker
