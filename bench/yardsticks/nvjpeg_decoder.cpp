#include "bench/yardsticks/nvjpeg_decoder.hpp"

#include <array>

#include "bench/yardsticks/crop_window.hpp"

namespace stoker::yardstick {
namespace {

constexpr std::size_t kImageAlignment = 256;

void check(nvjpegStatus_t status, std::string_view call) {
  if (status != NVJPEG_STATUS_SUCCESS) {
    throw std::runtime_error(
        fmt::format("{} failed with status {}", call, static_cast<int>(status)));
  }
}

bool fits_hardware(nvjpegHandle_t library, nvjpegJpegStream_t parsed) {
  int objection = 0;  // nvJPEG calls this is_supported, yet 0 means that it is.
  return nvjpegDecodeBatchedSupported(library, parsed, &objection) == NVJPEG_STATUS_SUCCESS &&
         objection == 0;
}

}  // namespace

NvjpegLibrary open_nvjpeg() {
  nvjpegHandle_t library = nullptr;
  const nvjpegStatus_t status =
      nvjpegCreateEx(NVJPEG_BACKEND_HARDWARE, nullptr, nullptr, NVJPEG_FLAGS_DEFAULT, &library);
  if (status == NVJPEG_STATUS_ARCH_MISMATCH) return nullptr;
  check(status, "nvjpegCreateEx");
  return NvjpegLibrary(library);
}

std::vector<Jpeg> select_decodable(nvjpegHandle_t library, const std::vector<Bytes>& files) {
  nvjpegJpegStream_t parsed = nullptr;
  check(nvjpegJpegStreamCreate(library, &parsed), "nvjpegJpegStreamCreate");
  const Owner<nvjpegJpegStream_t, nvjpegJpegStreamDestroy> owner(parsed);

  std::vector<Jpeg> jpegs;
  for (const Bytes& file : files) {
    if (nvjpegJpegStreamParse(library, file.data(), file.size(), /*save_metadata=*/0,
                              /*save_stream=*/0, parsed) != NVJPEG_STATUS_SUCCESS) {
      continue;
    }
    unsigned components = 0;
    check(nvjpegJpegStreamGetComponentsNum(parsed, &components),
          "nvjpegJpegStreamGetComponentsNum");
    if (components != 1 && components != 3) continue;
    if (!fits_hardware(library, parsed)) continue;

    unsigned width = 0;
    unsigned height = 0;
    check(nvjpegJpegStreamGetFrameDimensions(parsed, &width, &height),
          "nvjpegJpegStreamGetFrameDimensions");
    jpegs.push_back(
        {.bytes = file, .width = static_cast<int>(width), .height = static_cast<int>(height)});
  }
  return jpegs;
}

NvjpegDecoder::NvjpegDecoder(nvjpegHandle_t library, std::span<const Jpeg> jpegs, Region region,
                             unsigned seed)
    : library_(library),
      jpegs_(jpegs),
      region_(region),
      random_(seed),
      parameters_(kBatchSize),
      inputs_(kBatchSize),
      lengths_(kBatchSize),
      outputs_(kBatchSize) {
  nvjpegJpegState_t state = nullptr;
  check(nvjpegJpegStateCreate(library_, &state), "nvjpegJpegStateCreate");
  state_.reset(state);
  check(nvjpegDecodeBatchedInitialize(library_, state, static_cast<int>(kBatchSize),
                                      /*max_cpu_threads=*/1, NVJPEG_OUTPUT_RGBI),
        "nvjpegDecodeBatchedInitialize");

  parameter_owners_.reserve(kBatchSize);
  for (nvjpegDecodeParams_t& parameters : parameters_) {
    check(nvjpegDecodeParamsCreate(library_, &parameters), "nvjpegDecodeParamsCreate");
    parameter_owners_.emplace_back(parameters);
    check(nvjpegDecodeParamsSetOutputFormat(parameters, NVJPEG_OUTPUT_RGBI),
          "nvjpegDecodeParamsSetOutputFormat");
  }
}

void NvjpegDecoder::decode_batch() {
  choose_batch();
  if (region_ == Region::crop) {
    check(nvjpegDecodeBatchedEx(library_, state_.get(), inputs_.data(), lengths_.data(),
                                outputs_.data(), parameters_.data(), stream_.get()),
          "nvjpegDecodeBatchedEx");
  } else {
    check(nvjpegDecodeBatched(library_, state_.get(), inputs_.data(), lengths_.data(),
                              outputs_.data(), stream_.get()),
          "nvjpegDecodeBatched");
  }
  yardstick::check(cudaStreamSynchronize(stream_.get()), "cudaStreamSynchronize");
}

void NvjpegDecoder::choose_batch() {
  std::uniform_int_distribution<std::size_t> any_file(0, jpegs_.size() - 1);
  std::array<std::size_t, kBatchSize> offsets{};
  std::size_t bytes = 0;
  for (std::size_t row = 0; row < kBatchSize; ++row) {
    const Jpeg jpeg = jpegs_[any_file(random_)];
    Window window{.width = jpeg.width, .height = jpeg.height};
    if (region_ == Region::crop) {
      window = draw_crop_window(jpeg.width, jpeg.height, random_);
      check(nvjpegDecodeParamsSetROI(parameters_[row], window.left, window.top, window.width,
                                     window.height),
            "nvjpegDecodeParamsSetROI");
    }
    inputs_[row] = jpeg.bytes.data();
    lengths_[row] = jpeg.bytes.size();
    outputs_[row].pitch[0] = static_cast<std::size_t>(window.width) * 3;
    offsets[row] = bytes;
    bytes += outputs_[row].pitch[0] * static_cast<std::size_t>(window.height);
    bytes = (bytes + kImageAlignment - 1) / kImageAlignment * kImageAlignment;
  }

  if (bytes > capacity_) {  // With room to spare, so that this happens only while warming up.
    capacity_ = 2 * bytes;
    pixels_ = allocate_on_device(capacity_);
  }
  for (std::size_t row = 0; row < kBatchSize; ++row) {
    outputs_[row].channel[0] = pixels_.get() + offsets[row];
  }
}

}  // namespace stoker::yardstick
