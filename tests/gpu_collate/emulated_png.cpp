#include "tests/gpu_collate/emulated_png.hpp"

#include <cstring>

#include "data/codecs/image/image_decoder.hpp"
#include "gpu_collate/png/decoder.hpp"
#include "gpu_collate/png/stages.hpp"
#include "tests/gpu_collate/host_team.hpp"

namespace test {

std::optional<std::vector<std::uint8_t>> pack_png(stoker::Bytes file, stoker::Rect window) {
  static stoker::ImageDecoder decoder;
  stoker::ImageCodec& codec = decoder.codec_for(file);
  codec.open(file, {});
  const auto packing = codec.open_packing({window});
  if (!packing || packing->decoder != stoker::DeviceDecoder::png) return std::nullopt;
  std::vector<std::uint8_t> packed(packing->bytes);
  if (!codec.pack(packed)) return std::nullopt;
  return packed;
}

stoker::PngFrame png_frame_of(stoker::Bytes packed) {
  stoker::PngFrame frame;
  std::memcpy(&frame, packed.data(), sizeof frame);
  return frame;
}

// Each array of the workspace is a heap block of its own, so that a sanitizer sees any access past
// one.
std::optional<std::vector<std::uint8_t>> rgb_by_stages(stoker::Bytes packed) {
  const stoker::PngFrame frame = png_frame_of(packed);
  std::vector<std::vector<std::uint8_t>> arrays;
  const auto item = stoker::gpu::png::lay_out(frame, 3, packed.data(), [&](std::size_t bytes) {
    return arrays.emplace_back(bytes, 0xa5).data();
  });
  return window_by_stages<stoker::gpu::png::AllStages>(item, frame.window);
}

}  // namespace test
