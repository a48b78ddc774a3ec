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

struct PackedJpeg {
  stoker::DeviceDecoder decoder{};
  std::vector<std::uint8_t> bytes;

  template <class Frame>
  [[nodiscard]] Frame frame() const {
    Frame frame;
    std::memcpy(&frame, bytes.data(), sizeof frame);
    return frame;
  }

  /// Whether the loader would hand it to the GPU.
  [[nodiscard]] bool is_well_formed() const {
    if (bytes.size() < sizeof(stoker::PackedHeader::bytes)) return false;
    return decoder == stoker::DeviceDecoder::jpeg
               ? well_formed(frame<stoker::JpegFrame>(), bytes.size())
               : well_formed(frame<stoker::ProgressiveFrame>(), bytes.size());
  }
};

/// Of a file that the JPEG codec has opened. Nothing if it is not for the GPU.
inline std::optional<PackedJpeg> pack_jpeg(stoker::Bytes file, const stoker::PackRequest& request) {
  static stoker::ImageDecoder decoder;
  stoker::ImageCodec& codec = decoder.codec_for(file);
  codec.open(file, {});
  const auto packing = codec.open_packing(request);
  if (!packing || packing->decoder > stoker::DeviceDecoder::progressive_jpeg) return std::nullopt;
  PackedJpeg packed{packing->decoder, std::vector<std::uint8_t>(packing->bytes, 0xa5)};
  if (!codec.pack(packed.bytes)) return std::nullopt;
  return packed;
}

/// Each array of the workspace is a heap block of its own, so that a sanitizer sees any access past
/// one.
template <class Stages>
std::optional<std::vector<std::uint8_t>> decode_jpeg_with(const PackedJpeg& packed, int channels) {
  const auto frame = packed.frame<decltype(Stages::Item::frame)>();
  std::vector<std::unique_ptr<std::uint8_t[]>> arrays;
  const auto allocate = [&](std::size_t bytes) {
    std::uint8_t* const array = arrays.emplace_back(new std::uint8_t[bytes]).get();
    std::fill_n(array, bytes, 0xa5);
    return array;
  };
  const auto item = stoker::gpu::jpeg::lay_out(frame, channels, packed.bytes.data(), allocate);
  return window_by_stages<Stages>(item, frame.window);
}

/// The pixels of the frame's window, row by row; nothing if the stages reject the image.
inline std::optional<std::vector<std::uint8_t>> decode_like_gpu(const PackedJpeg& packed,
                                                                int channels) {
  return packed.decoder == stoker::DeviceDecoder::jpeg
             ? decode_jpeg_with<stoker::gpu::jpeg::SequentialStages>(packed, channels)
             : decode_jpeg_with<stoker::gpu::jpeg::ProgressiveStages>(packed, channels);
}

}  // namespace test
