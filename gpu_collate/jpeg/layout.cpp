#include "gpu_collate/jpeg/layout.hpp"

#include <algorithm>

#include "base/tensor/shape.hpp"
#include "gpu_collate/jpeg/dc.hpp"
#include "gpu_collate/jpeg/walk.hpp"

namespace stoker::gpu::jpeg {
namespace {

/// The blocks under some pixels along an axis of `length`, with `factor` pixels to a sample.
Interval blocks_under(Interval pixels, int factor, int length) {
  const int margin = factor - 1;
  const int first = std::max((pixels.begin / factor) - margin, 0);
  const int last = std::min(((pixels.end - 1) / factor) + margin, (length - 1) / factor);
  return {first / 8, (last / 8) + 1};
}

Rect blocks_under(Rect pixels, Extent factors, Extent size) {
  return {blocks_under(pixels.x, factors.width, size.width),
          blocks_under(pixels.y, factors.height, size.height)};
}

Item measure(const JpegFrame& frame, int channels) {
  Item item;
  item.frame = frame;
  const Rect pixels{{frame.window.x.begin / kPixelsTogether * kPixelsTogether,
                     parts(frame.window.x.end, kPixelsTogether) * kPixelsTogether},
                    frame.window.y};
  item.pixels = {nullptr, pixels, channels};
  item.planes[0].blocks = blocks_under(pixels, {1, 1}, frame.size);
  for (int c = 1; c < frame.components; ++c) {
    item.planes[c].blocks = blocks_under(pixels, frame.luma, frame.size);
  }
  item.luma_blocks = frame.luma.width * frame.luma.height;
  item.mcu_blocks = item.luma_blocks + frame.components - 1;
  item.mcus_across = parts(frame.size.width, 8 * frame.luma.width);
  item.mcus = item.mcus_across * std::max(parts(item.planes[0].blocks.y.end, frame.luma.height),
                                          item.planes[1].blocks.y.end);
  item.interval_mcus =
      frame.restart_interval == 0 ? item.mcus : std::min(frame.restart_interval, item.mcus);
  return item;
}

}  // namespace

Item lay_out(const JpegFrame& frame, int channels, const std::uint8_t* packed,
             const std::function<std::uint8_t*(std::size_t bytes)>& allocate) {
  Item item = measure(frame, channels);
  item.tables = reinterpret_cast<const JpegTables*>(packed + sizeof frame);
  item.scan = reinterpret_cast<const std::uint32_t*>(packed + kScanOffset);
  item.offsets =
      reinterpret_cast<const std::uint32_t*>(packed + stretches_offset(frame.scan_bytes));

  const auto take = [&]<class T>(T*& pointer, std::size_t count) {
    pointer = reinterpret_cast<T*>(allocate(count * sizeof(T)));
  };
  take(item.codes, 1);
  take(item.stretches, frame.stretches);
  take(item.groups, to_size(count_groups(item)));
  take(item.blocks, to_size(item.mcus) * to_size(item.mcu_blocks));
  take(item.tiles, to_size(count_tiles(item)));
  for (Plane& plane : item.planes) take(plane.samples, 64 * to_size(plane.count()));
  take(item.pixels.data, item.pixels.bytes());
  return item;
}

bool settles_later(const Item& one, const Item& other) {
  const auto blocks = [](const Item& item) {
    return to_size(item.mcus_across * item.mcu_blocks) *
           to_size(parts(item.frame.size.height, 8 * item.frame.luma.height));
  };
  return one.frame.scan_bytes * blocks(other) > other.frame.scan_bytes * blocks(one);
}

}  // namespace stoker::gpu::jpeg
