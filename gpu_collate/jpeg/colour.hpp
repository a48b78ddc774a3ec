#pragma once

// Chroma upsampling and colour conversion, with the arithmetic of libjpeg's defaults.

#include "base/tensor/color.hpp"
#include "gpu_collate/jpeg/idct.hpp"
#include "gpu_collate/jpeg/output.hpp"

namespace stoker::gpu::jpeg {

/// A thread makes runs of 8 pixels. It reads the luma under them, and chroma up to one sample
/// beyond them but inside the image, all of which the planes hold.
struct Colour {
  static constexpr int kThreads = 256;
  static constexpr int kRunsEach = 2;
  struct Shared {};

  STOKER_HOST_DEVICE static int runs(const Output& item) {
    return item.pixels.rect.x.size() / kPixelsTogether * item.pixels.rect.y.size();
  }

  static int count(const Output& item) { return parts(runs(item), kThreads * kRunsEach); }

  /// Adds `weight` times each of the 4 * Words samples at `from`.
  template <int Words>
  STOKER_HOST_DEVICE static void add_samples(const std::uint8_t* from, int weight, int* sums) {
    const Vector<Words> samples = *reinterpret_cast<const Vector<Words>*>(from);
    STOKER_UNROLL
    for (int i = 0; i < 4 * Words; ++i) {
      sums[i] += weight * static_cast<int>(samples.words[i / 4] >> (8 * (i % 4)) & 255U);
    }
  }

  /// Puts the chroma of 8 pixels from (x, y) on in `out`, which holds zeros. Along an axis that has
  /// half as many samples, a pixel takes 3/4 of the nearest and 1/4 of the next, with roundings
  /// that alternate.
  STOKER_HOST_DEVICE static void upsample(const JpegPicture& frame, const Plane& plane, int x,
                                          int y, int* out) {
    const bool wide = frame.luma.width == 2;
    const bool high = frame.luma.height == 2;
    if (!wide && !high) {
      add_samples<2>(plane.at(x, y), 1, out);
      return;
    }
    const int last = (frame.size.width - 1) / 2;
    const bool repeats = wide && last < 2;  // libjpeg does not interpolate so narrow an image.
    const int row = high ? y / 2 : y;
    const int next_row =
        high && !repeats ? clamped(row + (2 * (y % 2)) - 1, 0, (frame.size.height - 1) / 2) : row;
    if (!wide) {
      add_samples<2>(plane.at(x, row), 3, out);
      add_samples<2>(plane.at(x, next_row), 1, out);
      STOKER_UNROLL
      for (int i = 0; i < 8; ++i) out[i] = (out[i] + 1 + (y % 2)) >> 2;
      return;
    }

    const int first = x / 2;
    const auto column = [&](int at) { return (3 * *plane.at(at, row)) + *plane.at(at, next_row); };
    int sums[6] = {column(greater(first - 1, 0)), 0, 0, 0, 0, column(lesser(first + 4, last))};
    add_samples<1>(plane.at(first, row), 3, sums + 1);
    add_samples<1>(plane.at(first, next_row), 1, sums + 1);
    STOKER_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int here = sums[i + 1];
      const int left = repeats ? here : sums[i];
      const int right = repeats || first + i >= last ? here : sums[i + 2];
      out[2 * i] = ((3 * here) + left + (high ? 8 : 4)) >> 4;
      out[(2 * i) + 1] = ((3 * here) + right + (high ? 7 : 8)) >> 4;
    }
  }

  template <int Bytes>
  STOKER_HOST_DEVICE static void store(const int (&values)[Bytes], std::uint8_t* to) {
    STOKER_UNROLL
    for (int i = 0; i < Bytes; i += 8) {
      const int* const v = values + i;
      *reinterpret_cast<Vector<2>*>(to + i) = {
          {pack_bytes(v[0], v[1], v[2], v[3]), pack_bytes(v[4], v[5], v[6], v[7])}};
    }
  }

  STOKER_HOST_DEVICE static void make_run(const JpegPicture& frame, const Output& item, int x,
                                          int y) {
    int gray[8] = {};
    int blue[8] = {};
    int red[8] = {};
    const bool coloured = frame.components == 3;
    add_samples<2>(item.planes[0].at(x, y), 1, gray);
    if (coloured) {
      upsample(frame, item.planes[1], x, y, blue);
      upsample(frame, item.planes[2], x, y, red);
    }
    int rgb[24];
    STOKER_UNROLL
    for (int i = 0; i < 8; ++i) {
      const int cb = coloured ? blue[i] - 128 : 0;
      const int cr = coloured ? red[i] - 128 : 0;
      const int rounded = (gray[i] << 16) + (1 << 15);
      rgb[3 * i] = (rounded + (91881 * cr)) >> 16;
      rgb[(3 * i) + 1] = (rounded - (22554 * cb) - (46802 * cr)) >> 16;
      rgb[(3 * i) + 2] = (rounded + (116130 * cb)) >> 16;
    }
    if (item.pixels.channels == 3) {
      store(rgb, item.pixels.at(x, y));
      return;
    }
    STOKER_UNROLL
    for (int i = 0; i < 8; ++i) {
      const auto byte = [&](int c) {
        return static_cast<unsigned>(clamped(rgb[(3 * i) + c], 0, 255));
      };
      gray[i] = luma(byte(0), byte(1), byte(2));
    }
    store(gray, item.pixels.at(x, y));
  }

  template <class Team, class Item>
  STOKER_HOST_DEVICE static void run(Team& team, Shared& /*shared*/, const Item& item, int part) {
    const Rect rect = item.pixels.rect;
    const int across = rect.x.size() / kPixelsTogether;
    const bool rejected = *item.rejected != 0;
    team.each([&](int thread) {
      if (part == 0 && thread == 0) *item.decode_status = rejected ? 1 : 0;
      for (int turn = 0; turn < kRunsEach; ++turn) {
        const int run = (((part * kRunsEach) + turn) * kThreads) + thread;
        if (run >= runs(item)) return;
        const int x = rect.x.begin + (run % across * kPixelsTogether);
        const int y = rect.y.begin + (run / across);
        if (!rejected) {
          make_run(item.frame, item, x, y);
          continue;
        }
        // The resampling still runs, and should not read what nothing has written.
        auto* const blank = reinterpret_cast<Vector<2>*>(item.pixels.at(x, y));
        for (int c = 0; c < item.pixels.channels; ++c) blank[c] = {};
      }
    });
  }
};

}  // namespace stoker::gpu::jpeg
