#include "gpu_collate/jpeg/decoder.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/tensor/shape.hpp"
#include "gpu_collate/jpeg/stages.hpp"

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

/// The more bits a block has, the fewer chances a wrong guess has to synchronise at a block's end.
bool synchronises_later(const Item& one, const Item& other) {
  const auto blocks = [](const Item& item) {
    return to_size(item.mcus_across * item.mcu_blocks) *
           to_size(parts(item.frame.size.height, 8 * item.frame.luma.height));
  };
  return one.frame.scan_bytes * blocks(other) > other.frame.scan_bytes * blocks(one);
}

bool accepts(const PackedHeader& header, std::size_t bytes, Extent window) {
  const auto frame = std::bit_cast<JpegFrame>(header.bytes);
  return well_formed(frame, bytes) && frame.window.x.size() == window.width &&
         frame.window.y.size() == window.height;
}

class List final : public DecodeList {
  static_assert(alignof(JpegFrame) <= kPackedAlignment);
  static_assert(SequentialStages::kItemBytes <= kMostItemBytes);

 public:
  std::optional<ImageView> add(const DecodeJob& job, MutableBytes& workspace) override {
    std::size_t used = 0;
    const auto allocate = [&](std::size_t bytes) {
      const std::size_t at = std::exchange(used, used + round_up(bytes, kScratchAlignment));
      return workspace.data() + std::min(at, workspace.size());
    };
    Item item = lay_out(std::bit_cast<JpegFrame>(job.header.bytes), job.channels, job.packed,
                        std::ref(allocate));
    if (used > workspace.size()) return std::nullopt;
    workspace = workspace.subspan(used);
    item.rejected = job.rejected;
    item.decode_status = job.decode_status;
    items_.push_back(item);

    // The item's pixels are wider than the window, and are numbered from the image's corner.
    const int shift = job.window.x.begin - item.frame.window.x.begin;
    ImageView pixels = item.pixels;
    pixels.rect = {{pixels.rect.x.begin + shift, pixels.rect.x.end + shift}, job.window.y};
    return pixels;
  }

  DecodeWork finish(ItemTable& table) override {
    // The slowest images should start first. A full sort would cost more than it saves.
    const auto first = items_.begin() + std::min<std::ptrdiff_t>(std::ssize(items_) / 4, 64);
    std::ranges::nth_element(items_, first, synchronises_later);
    return SequentialStages::plan(DeviceDecoder::jpeg, items_, table);
  }

 private:
  std::vector<Item> items_;
};

std::unique_ptr<DecodeList> make_list() { return std::make_unique<List>(); }

}  // namespace

const Decoder kDecoder{accepts, make_list};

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

}  // namespace stoker::gpu::jpeg
