#include "pipeline/pixels/host_effects.hpp"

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

}  // namespace stoker
