#pragma once

// A JPEG's way from the worker through the GPU's stages, all on the CPU.

#include <cstring>
#include <optional>
#include <vector>

#include "data/codecs/image/image_decoder.hpp"
#include "gpu_collate/jpeg/decoder.hpp"
#include "gpu_collate/jpeg/stages.hpp"
#include "tests/gpu_collate/host_team.hpp"

namespace test {

using Packed = std::vector<std::uint8_t>;

/// Of a file that the JPEG codec has opened. Nothing if it is not for the GPU.
inline std::optional<Packed> pack_scan(stoker::Bytes file, stoker::Rect window) {
  stoker::ImageDecoder decoder;
  stoker::ImageCodec& codec = decoder.codec_for(file);
  codec.open(file, {});
  const auto packing = codec.open_packing({window});
  if (!packing) return std::nullopt;
  Packed packed(packing->bytes);
  if (!codec.pack(packed)) return std::nullopt;
  return packed;
}

inline stoker::JpegFrame frame_of(const Packed& packed) {
  stoker::JpegFrame frame;
  std::memcpy(&frame, packed.data(), sizeof frame);
  return frame;
}

/// The pixels of the frame's window, row by row; nothing if the stages reject the scan. Each array
/// of the workspace is a heap block of its own, so that a sanitizer sees any access past one.
inline std::optional<std::vector<std::uint8_t>> decode_like_gpu(const Packed& packed,
                                                                int channels) {
  const stoker::JpegFrame frame = frame_of(packed);
  std::vector<std::unique_ptr<std::uint8_t[]>> arrays;
  auto item = stoker::gpu::jpeg::lay_out(frame, channels, packed.data(), [&](std::size_t bytes) {
    std::uint8_t* const array = arrays.emplace_back(new std::uint8_t[bytes]).get();
    std::fill_n(array, bytes, 0xa5);
    return array;
  });
  std::uint32_t rejected = 0;
  std::uint32_t decode_status = 1;
  item.rejected = &rejected;
  item.decode_status = &decode_status;
  run_stages<stoker::gpu::jpeg::SequentialStages>(item);
  if (decode_status != 0) return std::nullopt;

  std::vector<std::uint8_t> pixels;
  const stoker::Rect window = frame.window;
  for (int y = window.y.begin; y < window.y.end; ++y) {
    pixels.insert(pixels.end(), item.pixels.at(window.x.begin, y), item.pixels.at(window.x.end, y));
  }
  return pixels;
}

}  // namespace test
