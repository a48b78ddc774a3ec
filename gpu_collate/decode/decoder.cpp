#include "gpu_collate/decode/decoder.hpp"

#include "gpu_collate/jpeg/decoder.hpp"

namespace stoker::gpu {

const Decoder* find_decoder(DeviceDecoder decoder) {
  switch (decoder) {
    case DeviceDecoder::jpeg: return &jpeg::kDecoder;
  }
  return nullptr;
}

}  // namespace stoker::gpu
