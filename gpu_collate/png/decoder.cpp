#include "gpu_collate/png/decoder.hpp"

#include <algorithm>

#include "gpu_collate/decode/staged_list.hpp"
#include "gpu_collate/png/stages.hpp"

namespace stoker::gpu::png {
namespace {

bool is_slower(const Item& one, const Item& other) { return one.needed_bytes > other.needed_bytes; }

using List = StagedList<AllStages, DeviceDecoder::png, lay_out, is_slower>;

}  // namespace

const Decoder kDecoder{List::accepts, List::make};

Item lay_out(const PngFrame& frame, int channels, const std::uint8_t* packed,
             const Allocate& allocate) {
  Item item;
  item.frame = frame;
  item.filtered_bytes =
      static_cast<std::uint32_t>(frame.rows.filtered_bytes(frame.rows.size.height));
  item.needed_bytes = static_cast<std::uint32_t>(frame.rows.filtered_bytes(frame.window.y.end));
  item.colours = reinterpret_cast<const PngColours*>(packed + sizeof frame);
  item.stream = reinterpret_cast<const std::uint32_t*>(packed + kPngStreamOffset);
  take_array(item.runs, to_size(item.segments()), allocate);
  take_array(item.hints, to_size(item.segments()) * kSegmentStretches, allocate);

  const Interval across{frame.window.x.begin / kQuad * kQuad,
                        parts(frame.window.x.end, kQuad) * kQuad};
  item.pixels = {nullptr, {across, frame.window.y}, channels};
  const std::size_t cells = round_up(item.needed_bytes + kSpareCells, sizeof(Vector<4>));
  std::uint8_t* const memory =
      allocate(std::max(cells * sizeof(Cell), cells + item.pixels.bytes()));
  item.cells = reinterpret_cast<Cell*>(memory);
  item.pixels.data = memory + cells;
  return item;
}

}  // namespace stoker::gpu::png
