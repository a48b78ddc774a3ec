#include "gpu_collate/decode/decoder.hpp"

#include "gpu_collate/jpeg/decoder.hpp"
#include "gpu_collate/png/decoder.hpp"

namespace stoker::gpu {

const Decoder* find_decoder(DeviceDecoder decoder) {
  switch (decoder) {
    case DeviceDecoder::jpeg: return &jpeg::kSequentialDecoder;
    case DeviceDecoder::progressive_jpeg: return &jpeg::kProgressiveDecoder;
    case DeviceDecoder::png: return &png::kDecoder;
  }
  return nullptr;
}

}  // namespace stoker::gpu
