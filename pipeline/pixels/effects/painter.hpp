#pragma once

// Takes one image through its effects and its conversion. It is written once, for a team of
// threads: a thread block on the GPU, and a loop on the CPU. A team has
//
//   team.each(count, work)    work(i) for every i below the count, in any order; then a barrier
//   team.each(rect, work)     the same for work(x, y)
//   Team::tally(counter)      adds one, atomically
//
// Code outside `each` is run by every thread alike. Level and statistic effects touch no pixel:
// they are composed into one table, which the next pass over the pixels reads through.

#include "pipeline/pixels/effects/colors.hpp"
#include "pipeline/pixels/effects/filters.hpp"
#include "pipeline/pixels/effects/levels.hpp"
#include "pipeline/pixels/effects/noise.hpp"
#include "pipeline/pixels/effects/warp.hpp"

namespace stoker {

/// What a team's threads share. It starts out as garbage.
struct Palette {
  std::uint8_t table[3][256];
  std::uint32_t elements[3][256];
  Histogram histograms[3];
  BlurKernel blur[2];
};

template <int Channels, class Team>
class Painter {
 public:
  /// `canvas` has `canvas_bytes`, aligned to 2. `lookup` is null if the output is uint8.
  STOKER_HOST_DEVICE Painter(Team team, Palette& palette, const Painting& painting,
                             std::uint8_t* canvas, PixelFormat format, const std::uint32_t* lookup)
      : team_(team),
        palette_(palette),
        painting_(painting),
        format_(format),
        lookup_(lookup),
        image_{painting.pixels, painting.size},
        spare_(canvas),
        wide_(reinterpret_cast<std::uint16_t*>(
            canvas + canvas_bytes(static_cast<std::size_t>(pixels()) * Channels, false))) {}

  STOKER_HOST_DEVICE void run() {
    const Effect* effect = painting_.effects;
    const Effect* const end = effect + painting_.count;
    for (; effect != end && effect->kind() != Effect::Kind::output; ++effect) apply(*effect);
    if (format_.element_bytes == 1) {
      if (has_table_ || image_.data != painting_.out) convert<std::uint8_t>();
      return;
    }
    if (image_.data == painting_.out) flush();
    if (format_.element_bytes == 2) {
      finish<std::uint16_t>(effect, end);
    } else {
      finish<std::uint32_t>(effect, end);
    }
  }

 private:
  using Form = Effect::Form;
  using Pixel = Color<Channels>;

  /// Reads the image through the table.
  struct Reader {
    const std::uint8_t* data;
    const Palette* palette;  ///< Null if there is no table.

    STOKER_HOST_DEVICE Pixel operator()(int pixel) const {
      Pixel color = Pixel::load(data + (pixel * Channels));
      for (int c = 0; palette != nullptr && c < Channels; ++c)
        color[c] = palette->table[c][color[c]];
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
    return {image_.data, has_table_ ? &palette_ : nullptr};
  }

  STOKER_HOST_DEVICE void apply(const Effect& effect) {
    const Effect::Kind kind = effect.kind();
    if (kind == Effect::Kind::level || kind == Effect::Kind::statistic) {
      if (kind == Effect::Kind::statistic) measure(effect.form == Form::contrast);
      compose(effect);
    } else if (kind == Effect::Kind::pointwise) {
      recolor(effect);
    } else {
      if (has_table_) flush();
      if (kind == Effect::Kind::stencil) {
        filter(effect);
      } else {
        overwrite(effect, image_.data, {Channels, 1, false});
      }
    }
  }

  STOKER_HOST_DEVICE void measure(bool of_luma) {
    Histogram* const histograms = palette_.histograms;
    const int count = of_luma ? 1 : Channels;
    team_.each(count * 256, [=](int i) { histograms[i / 256].counts[i % 256] = 0; });
    team_.each(pixels(), [=, read = reader()](int pixel) {
      const Pixel color = read(pixel);
      if (of_luma) Team::tally(histograms[0].counts[luma_of(color)]);
      for (int c = 0; !of_luma && c < Channels; ++c) Team::tally(histograms[c].counts[color[c]]);
    });
    team_.each(count, [=](int c) { histograms[c].summarise(); });
  }

  STOKER_HOST_DEVICE void compose(const Effect& effect) {
    team_.each(Channels * 256, [&](int i) {
      const Histogram& histogram = palette_.histograms[effect.form == Form::contrast ? 0 : i / 256];
      std::uint8_t& level = palette_.table[i / 256][i % 256];
      level =
          static_cast<std::uint8_t>(mapped_level(effect, histogram, has_table_ ? level : i % 256));
    });
    has_table_ = true;
  }

  STOKER_HOST_DEVICE void turn_to_spare() {
    std::uint8_t* const written = spare_;
    spare_ = image_.data;
    image_.data = written;
  }

  /// Uses up the table. It also takes the image out of `out`, where conversion would overwrite it.
  template <class Map>
  STOKER_HOST_DEVICE void map_colors(Map map) {
    const Reader read = reader();
    if (image_.data == painting_.out) turn_to_spare();
    team_.each(pixels(), [=, to = image_.data](int i) { map(read(i)).store(to + (i * Channels)); });
    has_table_ = false;
  }

  STOKER_HOST_DEVICE void flush() {
    map_colors([](Pixel color) { return color; });
  }

  STOKER_HOST_DEVICE void recolor([[maybe_unused]] const Effect& effect) {
    if constexpr (Channels == 3) {
      const float amount = effect.amount;
      if (effect.form == Form::hue) {
        map_colors([=](Pixel color) { return hue_turned(color, static_cast<int>(amount)); });
      } else {
        map_colors([=](Pixel color) { return saturated(color, amount); });
      }
    }
  }

  template <class Make>
  STOKER_HOST_DEVICE void redraw(Make make) {
    turn_to_spare();
    team_.each(whole(), [=, to = image_](int x, int y) { make(x, y).store(to.at(x, y)); });
  }

  STOKER_HOST_DEVICE void filter(const Effect& effect) {
    const Pixels<Channels> in = image_;
    if (effect.form == Form::blur) {
      blur(effect);
    } else if (effect.form == Form::sharpen) {
      redraw([=, factor = effect.amount](int x, int y) { return sharpened(in, x, y, factor); });
    } else if (const Warp<Channels> warp(effect, in); effect.filter == Filter::nearest) {
      redraw([=](int x, int y) { return warp.nearest(x, y); });
    } else if (effect.filter == Filter::bilinear) {
      redraw([=](int x, int y) { return warp.template interpolated<2>(x, y); });
    } else {
      redraw([=](int x, int y) { return warp.template interpolated<4>(x, y); });
    }
  }

  /// Across into 8.8 fixed point, and then down.
  STOKER_HOST_DEVICE void blur(const Effect& effect) {
    BlurKernel* const kernels = palette_.blur;
    const auto radius = [&](int axis) { return static_cast<int>(effect.values[axis]); };
    team_.each(radius(0) + radius(1) + 2, [&](int i) {
      const bool across = i <= radius(0);
      kernels[across ? 0 : 1].set_height(across ? i : i - radius(0) - 1, effect.amount);
    });
    team_.each(2, [&](int axis) { kernels[axis].weigh(radius(axis)); });
    const Pixels<Channels> in = image_;
    std::uint16_t* const wide = wide_;
    team_.each(whole(), [=](int x, int y) {
      kernels[0].apply<Channels, 8>(in.at(0, y), Channels, x, in.size.width,
                                    wide + in.offset(x, y));
    });
    if (image_.data == painting_.out) turn_to_spare();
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
    Palette* const palette = &palette_;
    team_.each(Channels * 256, [&](int i) {
      const int c = i / 256;
      const int level = has_table_ ? palette->table[c][i % 256] : i % 256;
      palette->elements[c][i % 256] =
          sizeof(Element) == 1 ? static_cast<std::uint32_t>(level) : lookup_[(256 * c) + level];
    });
    auto* const to = reinterpret_cast<Element*>(painting_.out);
    const int pixel_step = format_.planar ? 1 : Channels;
    const int channel_step = format_.planar ? pixels() : 1;
    team_.each(pixels(), [=, from = image_.data](int i) {
      const Pixel color = Pixel::load(from + (i * Channels));
      for (int c = 0; c < Channels; ++c) {
        to[(i * pixel_step) + (c * channel_step)] =
            static_cast<Element>(palette->elements[c][color[c]]);
      }
    });
  }

  template <class Element>
  STOKER_HOST_DEVICE void finish(const Effect* effect, const Effect* end) {
    convert<Element>();
    for (; effect != end; ++effect) {
      overwrite(*effect, reinterpret_cast<Element*>(painting_.out), format_);
    }
  }

  Team team_;
  Palette& palette_;
  Painting painting_;
  PixelFormat format_;
  const std::uint32_t* lookup_;
  Pixels<Channels> image_;
  std::uint8_t* spare_;
  std::uint16_t* wide_;
  bool has_table_ = false;
};

}  // namespace stoker
