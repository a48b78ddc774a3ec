#include "gpu_collate/jpeg/decoder.hpp"

#include <algorithm>

#include "base/tensor/shape.hpp"
#include "gpu_collate/decode/staged_list.hpp"
#include "gpu_collate/jpeg/stages.hpp"

namespace stoker::gpu::jpeg {
namespace {

void lay_out_output(const JpegPicture& picture, int channels, const Allocate& allocate,
                    Output& output) {
  for (int c = 0; c < 3; ++c) {
    Plane& plane = output.planes[c];
    plane.blocks = picture.needed_blocks(c);
    take_array(plane.samples, 64 * to_size(plane.count()), allocate);
  }
  output.pixels = {nullptr, picture.pixels(), channels};
  take_array(output.pixels.data, output.pixels.bytes(), allocate);
}

/// The more bits a block has, the fewer chances a wrong guess has to synchronise at a block's end.
bool is_slower(const Item& one, const Item& other) {
  const auto blocks = [](const Item& item) {
    return to_size(item.mcus_across * item.mcu_blocks) * to_size(item.frame.mcus().height);
  };
  return one.frame.scan_bytes * blocks(other) > other.frame.scan_bytes * blocks(one);
}

bool is_slower(const ProgressiveItem& one, const ProgressiveItem& other) {
  const auto mcus = [](const ProgressiveItem& item) {
    return to_size(item.frame.mcus().width) * to_size(item.frame.mcus().height);
  };
  return one.frame.coded_bytes * mcus(other) > other.frame.coded_bytes * mcus(one);
}

using SequentialList = StagedList<SequentialStages, DeviceDecoder::jpeg, lay_out, is_slower>;
using ProgressiveList =
    StagedList<ProgressiveStages, DeviceDecoder::progressive_jpeg, lay_out, is_slower>;

}  // namespace

const Decoder kSequentialDecoder{SequentialList::accepts, SequentialList::make};
const Decoder kProgressiveDecoder{ProgressiveList::accepts, ProgressiveList::make};

Item lay_out(const JpegFrame& frame, int channels, const std::uint8_t* packed,
             const Allocate& allocate) {
  Item item;
  item.frame = frame;
  item.luma_blocks = frame.luma.width * frame.luma.height;
  item.mcu_blocks = item.luma_blocks + frame.components - 1;
  item.mcus_across = frame.mcus().width;
  const int rows = std::max(parts(frame.needed_blocks(0).y.end, frame.luma.height),
                            frame.needed_blocks(1).y.end);
  item.mcus = item.mcus_across * (frame.strict != 0 ? frame.mcus().height : rows);
  item.interval_mcus =
      frame.restart_interval == 0 ? item.mcus : std::min(frame.restart_interval, item.mcus);

  item.tables = reinterpret_cast<const JpegTables*>(packed + sizeof frame);
  item.scan = reinterpret_cast<const std::uint32_t*>(packed + kScanOffset);
  item.offsets =
      reinterpret_cast<const std::uint32_t*>(packed + stretches_offset(frame.scan_bytes));

  take_array(item.codes, 1, allocate);
  take_array(item.stretches, frame.stretches, allocate);
  take_array(item.groups, to_size(count_groups(item)), allocate);
  take_array(item.blocks, to_size(item.mcus) * to_size(item.mcu_blocks), allocate);
  take_array(item.tiles, to_size(count_tiles(item)), allocate);
  lay_out_output(frame, channels, allocate, item);
  return item;
}

ProgressiveItem lay_out(const ProgressiveFrame& frame, int channels, const std::uint8_t* packed,
                        const Allocate& allocate) {
  const ProgressiveLayout layout(frame);
  ProgressiveItem item;
  item.frame = frame;
  item.quant = reinterpret_cast<const std::uint16_t*>(packed + ProgressiveLayout::kQuant);
  item.coded = reinterpret_cast<const std::uint32_t*>(packed + layout.coded);
  for (int c = 0; c < 3; ++c) {
    item.components[c] = {reinterpret_cast<const AcScan*>(packed + layout.scans[c]),
                          reinterpret_cast<const BlockMark*>(packed + layout.marks[c]),
                          reinterpret_cast<const std::int16_t*>(packed + layout.dc[c])};
  }
  lay_out_output(frame, channels, allocate, item);
  return item;
}

}  // namespace stoker::gpu::jpeg
