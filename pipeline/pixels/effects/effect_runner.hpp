#pragma once

// Applies an image's effects, and then converts it to the batch's format. The same code runs on a
// thread block of the GPU and in a plain loop on the CPU. Either is a `Team`, which provides:
//
//   team.each(count, work)    calls work(i) for each i below count, in any order; then a barrier
//   team.each(rect, work)     the same for work(x, y)
//   Team::tally(counter)      adds one, atomically
//
// Every thread of the team runs the code outside `each`. Effects that only map levels touch no
// pixel: they are composed into one pending table, which the next loop over the pixels applies.

#include "pipeline/pixels/effects/colors.hpp"
#include "pipeline/pixels/effects/filters.hpp"
#include "pipeline/pixels/effects/levels.hpp"
#include "pipeline/pixels/effects/noise.hpp"
#include "pipeline/pixels/effects/warp.hpp"

namespace stoker {

/// Working memory that all of a team's threads share. It need not be initialised.
struct EffectScratch {
  std::uint8_t table[3][256];
  std::uint32_t elements[3][256];
  Histogram histograms[3];
  BlurKernel blur[2];
};

template <int Channels, class Team>
class EffectRunner {
 public:
  /// `canvas` has `canvas_bytes`, aligned to 2. `lookup` is null if the output is uint8.
  STOKER_HOST_DEVICE EffectRunner(Team team, EffectScratch& scratch, const EffectJob& job,
                                  std::uint8_t* canvas, PixelFormat format,
                                  const std::uint32_t* lookup)
      : team_(team),
        scratch_(scratch),
        job_(job),
        format_(format),
        lookup_(lookup),
        image_{job.pixels, job.size},
        spare_(canvas),
        wide_(reinterpret_cast<std::uint16_t*>(
            canvas + canvas_bytes(static_cast<std::size_t>(pixels()) * Channels, false))) {}

  STOKER_HOST_DEVICE void run() {
    const Effect* effect = job_.effects;
    const Effect* const end = effect + job_.count;
    for (; effect != end && !effect->is_after_conversion(); ++effect) apply(*effect);
    if (format_.element_bytes == 1) {
      if (has_table_ || image_.data != job_.out) convert<std::uint8_t>();
      return;
    }
    if (image_.data == job_.out) flush();
    if (format_.element_bytes == 2) {
      finish<std::uint16_t>(effect, end);
    } else {
      finish<std::uint32_t>(effect, end);
    }
  }

 private:
  using Form = Effect::Form;
  using Pixel = Color<Channels>;

  /// Reads pixels with the pending table applied.
  struct Reader {
    const std::uint8_t* data;
    const EffectScratch* scratch;  ///< Null if there is no table.

    STOKER_HOST_DEVICE Pixel operator()(int pixel) const {
      Pixel color = Pixel::load(data + (pixel * Channels));
      for (int c = 0; scratch != nullptr && c < Channels; ++c)
        color[c] = scratch->table[c][color[c]];
      return color;
    }
  };

  [[nodiscard]] STOKER_HOST_DEVICE int pixels() const {
    return image_.size.width * image_.size.height;
  }
  [[nodiscard]] STOKER_HOST_DEVICE Rect whole() const {
    return {{0, image_.size.width}, {0, image_.size.height}};
  }
  [[nodiscard]] STOKER_HOST_DEVICE Reader reader() const {
    return {image_.data, has_table_ ? &scratch_ : nullptr};
  }

  STOKER_HOST_DEVICE void apply(const Effect& effect) {
    const float amount = effect.amount;
    const Histogram* const histograms = scratch_.histograms;
    switch (effect.form) {
      case Form::brightness:
        map_levels([=](int, int level) { return enhanced(0, level, amount); });
        break;
      case Form::posterize:
        map_levels([=](int, int level) { return level & (0xff00 >> static_cast<int>(amount)); });
        break;
      case Form::solarize:
        map_levels([=](int, int level) {
          return static_cast<float>(level) < amount ? level : 255 - level;
        });
        break;
      case Form::lighten_darks:
        map_levels(
            [=](int, int level) { return level < 128 ? level + static_cast<int>(amount) : level; });
        break;
      case Form::contrast:
        count_levels(/*of_luma=*/true);
        map_levels([=](int, int level) { return enhanced(histograms[0].mean, level, amount); });
        break;
      case Form::autocontrast:
        count_levels(/*of_luma=*/false);
        map_levels([=](int c, int level) { return stretched(histograms[c], level); });
        break;
      case Form::equalize:
        count_levels(/*of_luma=*/false);
        map_levels([=](int c, int level) { return equalized(histograms[c], level); });
        break;
      case Form::saturation: map_rgb([=](Color<3> rgb) { return saturated(rgb, amount); }); break;
      case Form::hue:
        map_rgb([=](Color<3> rgb) { return hue_turned(rgb, static_cast<int>(amount)); });
        break;
      case Form::reorder:
        map_rgb([&](Color<3> rgb) { return reordered(rgb, effect.values); });
        break;
      case Form::sharpen:
        redraw([=, in = current_pixels()](int x, int y) { return sharpened(in, x, y, amount); });
        break;
      case Form::blur: blur(effect); break;
      case Form::warp: warp(effect); break;
      case Form::erase: overwrite(effect, current_pixels().data, {Channels, 1, false}); break;
      case Form::erase_output:
      case Form::noise: break;  // `finish` runs these.
    }
  }

  /// Fills the histograms: one for each channel, or one of the luma.
  STOKER_HOST_DEVICE void count_levels(bool of_luma) {
    Histogram* const histograms = scratch_.histograms;
    const int count = of_luma ? 1 : Channels;
    team_.each(count * 256, [=](int i) { histograms[i / 256].counts[i % 256] = 0; });
    team_.each(pixels(), [=, read = reader()](int pixel) {
      const Pixel color = read(pixel);
      if (of_luma) Team::tally(histograms[0].counts[luma_of(color)]);
      for (int c = 0; !of_luma && c < Channels; ++c) Team::tally(histograms[c].counts[color[c]]);
    });
    team_.each(count, [=](int c) { histograms[c].summarise(); });
  }

  /// Composes `map(channel, level)` with the pending table. No pixel is touched.
  template <class Map>
  STOKER_HOST_DEVICE void map_levels(Map map) {
    team_.each(Channels * 256, [&](int i) {
      std::uint8_t& level = scratch_.table[i / 256][i % 256];
      level = static_cast<std::uint8_t>(map(i / 256, has_table_ ? level : i % 256));
    });
    has_table_ = true;
  }

  STOKER_HOST_DEVICE void swap_buffers() {
    std::uint8_t* const written = spare_;
    spare_ = image_.data;
    image_.data = written;
  }

  /// Applies the pending table and then `map(color)` to every pixel. If the image lies in `out`,
  /// where conversion would overwrite it, this also moves it to the canvas.
  template <class Map>
  STOKER_HOST_DEVICE void map_colors(Map map) {
    const Reader read = reader();
    if (image_.data == job_.out) swap_buffers();
    team_.each(pixels(), [=, to = image_.data](int i) { map(read(i)).store(to + (i * Channels)); });
    has_table_ = false;
  }

  STOKER_HOST_DEVICE void flush() {
    map_colors([](Pixel color) { return color; });
  }

  /// Applies any pending table, so that the pixels can be read directly.
  STOKER_HOST_DEVICE Pixels<Channels> current_pixels() {
    if (has_table_) flush();
    return image_;
  }

  /// As `map_colors`, for an effect that leaves a gray image as it is.
  template <class Map>
  STOKER_HOST_DEVICE void map_rgb([[maybe_unused]] Map map) {
    if constexpr (Channels == 3) map_colors(map);
  }

  /// Makes a new image from `make(x, y)`, which may read any pixel of the current one.
  template <class Make>
  STOKER_HOST_DEVICE void redraw(Make make) {
    swap_buffers();
    team_.each(whole(), [=, to = image_](int x, int y) { make(x, y).store(to.at(x, y)); });
  }

  STOKER_HOST_DEVICE void warp(const Effect& effect) {
    const Warp<Channels> from(effect, current_pixels());
    if (effect.filter == ResampleFilter::nearest && from.is_in_fixed_point()) {
      redraw([=](int x, int y) { return from.nearest(x, y); });
    } else if (effect.filter == ResampleFilter::nearest) {
      redraw([=](int x, int y) { return from.nearest_in_double(x, y); });
    } else if (effect.filter == ResampleFilter::bilinear) {
      redraw([=](int x, int y) { return from.template interpolated<2>(x, y); });
    } else {
      redraw([=](int x, int y) { return from.template interpolated<4>(x, y); });
    }
  }

  /// Blurs the rows into 8.8 fixed point, and then the columns back into bytes.
  STOKER_HOST_DEVICE void blur(const Effect& effect) {
    BlurKernel* const kernels = scratch_.blur;
    const auto radius = [&](int axis) { return static_cast<int>(effect.values[axis]); };
    team_.each(radius(0) + radius(1) + 2, [&](int i) {
      const bool across = i <= radius(0);
      kernels[across ? 0 : 1].set_height(across ? i : i - radius(0) - 1, effect.amount);
    });
    team_.each(2, [&](int axis) { kernels[axis].weigh(radius(axis)); });
    const Pixels<Channels> in = current_pixels();
    std::uint16_t* const wide = wide_;
    team_.each(whole(), [=](int x, int y) {
      kernels[0].apply<Channels, 8>(in.at(0, y), Channels, x, in.size.width,
                                    wide + in.offset(x, y));
    });
    if (image_.data == job_.out) swap_buffers();
    team_.each(whole(), [=, to = image_](int x, int y) {
      kernels[1].apply<Channels, 24>(wide + to.offset(x, 0), to.offset(0, 1), y, to.size.height,
                                     to.at(x, y));
    });
  }

  template <class Element>
  STOKER_HOST_DEVICE void overwrite(const Effect& effect, Element* to, PixelFormat format) {
    const std::uint64_t seed = std::uint64_t{effect.values[1]} << 32U | effect.values[0];
    team_.each(effect.box, [&, image = image_](int x, int y) {
      for (int c = 0; c < Channels; ++c) {
        to[element_at(format, image.size, x, y, c)] = static_cast<Element>(
            sizeof(Element) > 1 && effect.form == Form::noise
                ? encoded(effect.encoding, normal_noise(seed, image.offset(x, y) + c))
                : effect.values[c]);
      }
    });
  }

  template <class Element>
  STOKER_HOST_DEVICE void convert() {
    EffectScratch* const scratch = &scratch_;
    team_.each(Channels * 256, [&](int i) {
      const int c = i / 256;
      const int level = has_table_ ? scratch->table[c][i % 256] : i % 256;
      scratch->elements[c][i % 256] =
          sizeof(Element) == 1 ? static_cast<std::uint32_t>(level) : lookup_[(256 * c) + level];
    });
    auto* const to = reinterpret_cast<Element*>(job_.out);
    const int pixel_step = format_.planar ? 1 : Channels;
    const int channel_step = format_.planar ? pixels() : 1;
    team_.each(pixels(), [=, from = image_.data](int i) {
      const Pixel color = Pixel::load(from + (i * Channels));
      for (int c = 0; c < Channels; ++c) {
        to[(i * pixel_step) + (c * channel_step)] =
            static_cast<Element>(scratch->elements[c][color[c]]);
      }
    });
  }

  template <class Element>
  STOKER_HOST_DEVICE void finish(const Effect* effect, const Effect* end) {
    convert<Element>();
    for (; effect != end; ++effect) {
      overwrite(*effect, reinterpret_cast<Element*>(job_.out), format_);
    }
  }

  Team team_;
  EffectScratch& scratch_;
  EffectJob job_;
  PixelFormat format_;
  const std::uint32_t* lookup_;
  Pixels<Channels> image_;
  std::uint8_t* spare_;
  std::uint16_t* wide_;
  bool has_table_ = false;
};

}  // namespace stoker
