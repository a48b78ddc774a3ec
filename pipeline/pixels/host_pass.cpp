#include "pipeline/pixels/host_pass.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/tensor/shape.hpp"
#include "pipeline/pixels/elements.hpp"
#include "pipeline/plan/geometry.hpp"

namespace stoker {
namespace {

/// Fills `table` with the taps of the output pixels `shown`. They all lie in the input pixels
/// `held`.
void tabulate(const Axis& axis, ResampleFilter filter, Interval shown, Interval held,
              TapTable& table) {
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

/// The input pixel that each of the output pixels `shown` copies, counted from `origin`.
void find_nearest(const Axis& axis, Border border, Interval shown, int origin,
                  std::vector<int>& nearest) {
  Resampler resampler(axis, ResampleFilter::nearest);
  nearest.resize(to_size(shown.size()));
  for (int n = 0; n < shown.size(); ++n) {
    const int i = axis.step > 0 ? n : shown.size() - 1 - n;
    int weight = 0;
    const int scaled = axis.source_of(shown.begin + i, border);
    nearest[to_size(i)] = resampler.weigh(scaled, &weight, 1).begin - origin;
  }
}

template <class Size>
void pick_row(const std::uint8_t* in, std::span<const int> columns, Size size, std::uint8_t* out) {
  for (const int column : columns) {
    std::memcpy(out, in + (to_size(column) * size), size);
    out += size;
  }
}

void fill(const ImageView& image, DType dtype, std::uint32_t colour) {
  if (colour == 0) {
    std::memset(image.data, 0, image.bytes());
    return;
  }
  const std::size_t pixel = to_size(image.channels);
  const auto levels = std::bit_cast<std::array<std::uint8_t, 4>>(colour);
  cast_elements(DType::uint8, std::span(levels).first(pixel / size_of(dtype)), dtype,
                {image.data, pixel});
  for (std::size_t done = pixel; done < image.bytes(); done *= 2) {
    std::memcpy(image.data + done, image.data, std::min(done, image.bytes() - done));
  }
}

template <class Element, std::size_t Channels, bool Planar>
void convert(const std::uint8_t* in, std::size_t pixels, const std::uint32_t* lookup,
             std::uint8_t* out) {
  const auto write = [&](std::size_t pixel, std::size_t c) {
    const auto value = static_cast<Element>(lookup[(256 * c) + in[(pixel * Channels) + c]]);
    std::memcpy(out, &value, sizeof value);
    out += sizeof value;
  };
  // Write in the output's order. Planes are often a multiple of 4 KiB apart, so writing them side
  // by side would evict each other's cache lines.
  for (std::size_t plane = 0; plane < (Planar ? Channels : 1); ++plane) {
#pragma GCC unroll 4
    for (std::size_t pixel = 0; pixel < pixels; ++pixel) {
      for (std::size_t c = 0; c < (Planar ? 1 : Channels); ++c) write(pixel, plane + c);
    }
  }
}

template <class Element>
auto converter(int channels, bool planar) {
  switch (channels) {
    case 1: return convert<Element, 1, false>;
    case 2: return planar ? convert<Element, 2, true> : convert<Element, 2, false>;
    case 3: return planar ? convert<Element, 3, true> : convert<Element, 3, false>;
    default: return planar ? convert<Element, 4, true> : convert<Element, 4, false>;
  }
}

}  // namespace

void HostPass::run(const Pass& pass, DType dtype, const ImageView& in, const ImageView& out) {
  const Rect shown{
      {std::max(pass.x.shown.begin, out.rect.x.begin), std::min(pass.x.shown.end, out.rect.x.end)},
      {std::max(pass.y.shown.begin, out.rect.y.begin), std::min(pass.y.shown.end, out.rect.y.end)}};
  if (pass.x.pads() || pass.y.pads()) fill(out, dtype, pass.fill);
  if (shown.empty()) return;
  if (pass.filter != ResampleFilter::nearest && (pass.x.resamples() || pass.y.resamples())) {
    blend(pass, shown, in, out);
  } else {
    pick(pass, shown, in, out);
  }
}

void HostPass::pick(const Pass& pass, Rect shown, const ImageView& in, const ImageView& out) {
  const std::size_t pixel = to_size(in.channels);
  const std::vector<int>& columns = across_.first;
  find_nearest(pass.x, pass.border, shown.x, in.rect.x.begin, across_.first);
  find_nearest(pass.y, pass.border, shown.y, in.rect.y.begin, down_.first);
  for (int i = 0; i < shown.y.size(); ++i) {
    const std::uint8_t* const from = in.data + (to_size(down_.first[to_size(i)]) * in.pitch());
    std::uint8_t* const to = out.at(shown.x.begin, shown.y.begin + i);
    if (!pass.x.resamples() && pass.x.step > 0 && pass.border == Border::none) {
      std::memcpy(to, from + (to_size(columns[0]) * pixel), columns.size() * pixel);
    } else if (pixel == 1) {
      pick_row(from, columns, std::integral_constant<std::size_t, 1>(), to);
    } else if (pixel == 3) {
      pick_row(from, columns, std::integral_constant<std::size_t, 3>(), to);
    } else {
      pick_row(from, columns, pixel, to);
    }
  }
}

void HostPass::blend(const Pass& pass, Rect shown, const ImageView& in, const ImageView& out) {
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
  const auto run = format.element_bytes == 2
                       ? converter<std::uint16_t>(image.channels, format.planar)
                       : converter<std::uint32_t>(image.channels, format.planar);
  run(image.data, image.bytes() / to_size(image.channels), lookup.data(), out);
}

}  // namespace stoker
