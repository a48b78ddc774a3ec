#include "ops/host_pass.hpp"

#include <algorithm>
#include <cstring>

#include "core/shape.hpp"
#include "ops/geometry.hpp"

namespace stoker {
namespace {

/// Tabulates the output pixels `shown`, whose taps all lie in the input pixels `held`.
void tabulate(const Axis& axis, Filter filter, Interval shown, Interval held, TapTable& table) {
  Resampler resampler(axis, filter);
  const auto scaled = [&](int i) { return axis.origin + (axis.step * (shown.begin + i)); };
  table.taps = 1;
  if (resampler.max_taps() > 1) {
    for (int i = 0; i < shown.size(); ++i) {
      table.taps = std::max(table.taps, resampler.reach(scaled(i)).size());
    }
  }
  table.first.resize(to_size(shown.size()));
  table.weights.assign(to_size(shown.size()) * to_size(table.taps), 0);
  for (int n = 0; n < shown.size(); ++n) {
    const int i = axis.step > 0 ? n : shown.size() - 1 - n;
    int* const weights = &table.weights[to_size(i) * to_size(table.taps)];
    const Interval taps = resampler.weigh(scaled(i), weights, 1);
    // Near the far edge, the taps of weight zero go in front, where there are pixels to read.
    const int first = std::min(taps.begin, held.end - table.taps);
    std::rotate(weights, weights + table.taps - (taps.begin - first), weights + table.taps);
    table.first[to_size(i)] = first - held.begin;
  }
}

void fill(const ImageView& image, std::uint32_t colour) {
  const std::size_t channels = to_size(image.channels);
  for (std::size_t at = 0; at < image.pitch(); ++at) {
    image.data[at] = static_cast<std::uint8_t>(colour >> (8 * (at % channels)));
  }
  for (std::size_t at = image.pitch(); at < image.bytes(); at += image.pitch()) {
    std::memcpy(image.data + at, image.data, image.pitch());
  }
}

template <class Element, std::size_t Channels, bool Planar>
void convert(const std::uint8_t* in, std::size_t pixels, const std::uint32_t* lookup,
             std::uint8_t* out) {
  for (std::size_t pixel = 0; pixel < pixels; ++pixel) {
    for (std::size_t c = 0; c < Channels; ++c) {
      const auto value = static_cast<Element>(lookup[(256 * c) + in[(pixel * Channels) + c]]);
      const std::size_t at = Planar ? (c * pixels) + pixel : (pixel * Channels) + c;
      std::memcpy(out + (at * sizeof value), &value, sizeof value);
    }
  }
}

template <class Element>
auto converter(const PixelFormat& format) {
  if (format.channels == 1) return convert<Element, 1, false>;
  return format.planar ? convert<Element, 3, true> : convert<Element, 3, false>;
}

}  // namespace

void HostPass::run(const Pass& pass, const ImageView& in, const ImageView& out) {
  const Rect shown{
      {std::max(pass.x.shown.begin, out.rect.x.begin), std::min(pass.x.shown.end, out.rect.x.end)},
      {std::max(pass.y.shown.begin, out.rect.y.begin), std::min(pass.y.shown.end, out.rect.y.end)}};
  if (pass.x.pads() || pass.y.pads()) fill(out, pass.fill);
  if (shown.empty()) return;

  const Rect needed = input_of(pass, shown);
  const std::size_t row_bytes = to_size(shown.x.size()) * to_size(out.channels);
  Rows rows{in.at(needed.x.begin, needed.y.begin), in.pitch()};
  if (pass.x.resamples() || pass.x.step < 0) {
    const std::size_t pitch = row_bytes + 1;
    const Rows filtered{between_.take(pitch * to_size(needed.y.size())).data(), pitch};
    tabulate(pass.x, pass.filter, shown.x, needed.x, across_);
    filter_across(rows, filtered, needed.y.size(), in.channels, across_);
    rows = filtered;
  }
  tabulate(pass.y, pass.filter, shown.y, needed.y, down_);
  for (int i = 0; i < shown.y.size(); ++i) {
    const Rows taps{rows.data + (to_size(down_.first[to_size(i)]) * rows.pitch), rows.pitch};
    std::uint8_t* const row = out.at(shown.x.begin, shown.y.begin + i);
    if (pass.y.resamples()) {
      filter_down(taps, &down_.weights[to_size(i) * to_size(down_.taps)], down_.taps, row,
                  row_bytes);
    } else {
      std::memcpy(row, taps.data, row_bytes);
    }
  }
}

void convert_pixels(const ImageView& image, const PixelFormat& format,
                    std::span<const std::uint32_t> lookup, std::uint8_t* out) {
  const auto run = format.element_bytes == 2 ? converter<std::uint16_t>(format)
                                             : converter<std::uint32_t>(format);
  run(image.data, image.bytes() / to_size(image.channels), lookup.data(), out);
}

}  // namespace stoker
