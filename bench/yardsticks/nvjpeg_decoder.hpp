#pragma once

#include <nvjpeg.h>

#include <cstddef>
#include <random>
#include <span>
#include <vector>

#include "bench/yardsticks/cuda_resources.hpp"
#include "bench/yardsticks/image_files.hpp"

namespace stoker::yardstick {

using NvjpegLibrary = Owner<nvjpegHandle_t, nvjpegDestroy>;

// Null if this GPU has no JPEG engines.
NvjpegLibrary open_nvjpeg();

struct Jpeg {
  ByteView bytes;
  int width = 0;
  int height = 0;
};

// Views of the files that the engines can decode to RGB in batches.
std::vector<Jpeg> select_decodable(nvjpegHandle_t library, const std::vector<Bytes>& files);

// Decodes batches of randomly chosen files into GPU memory, on a stream of its own. One thread may
// use it; the library and the files, of which there must be some, have to outlive it.
class NvjpegDecoder {
 public:
  enum class Region { whole, crop };
  static constexpr std::size_t kBatchSize = 256;

  NvjpegDecoder(nvjpegHandle_t library, std::span<const Jpeg> jpegs, Region region, unsigned seed);

  // Returns once the pixels are in GPU memory.
  void decode_batch();

 private:
  void choose_batch();

  nvjpegHandle_t library_;
  std::span<const Jpeg> jpegs_;
  Region region_;
  std::mt19937 random_;
  Stream stream_ = make_stream();
  DeviceMemory pixels_;
  std::size_t capacity_ = 0;
  Owner<nvjpegJpegState_t, nvjpegJpegStateDestroy> state_;
  std::vector<Owner<nvjpegDecodeParams_t, nvjpegDecodeParamsDestroy>> parameter_owners_;

  // The parallel arrays that nvJPEG takes.
  std::vector<nvjpegDecodeParams_t> parameters_;
  std::vector<const unsigned char*> inputs_;
  std::vector<std::size_t> lengths_;
  std::vector<nvjpegImage_t> outputs_;
};

}  // namespace stoker::yardstick
