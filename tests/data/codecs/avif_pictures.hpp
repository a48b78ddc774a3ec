#pragma once

// AVIFs of kinds that Pillow reads but cannot write.

#include <cstdint>
#include <memory>
#include <random>
#include <vector>

#ifdef STOKER_WITH_AVIF
#include <avif/avif.h>
#endif

namespace test {

struct AvifRecipe {
  int channels = 3;  ///< 1 is gray, 2 is gray with alpha, and 4 is colour with alpha.
  int bits = 8;
  int sampling = 420;
  int matrix = 6;  ///< As ITU-T H.273 numbers them.
  bool full_range = true;
};

/// Noise of 21 x 13 pixels. It is empty without libavif, or if that has no encoder.
inline std::vector<std::uint8_t> encode_avif([[maybe_unused]] const AvifRecipe& recipe) {
  std::vector<std::uint8_t> file;
#ifdef STOKER_WITH_AVIF
  constexpr std::uint32_t kWidth = 21;
  constexpr std::uint32_t kHeight = 13;
  avifPixelFormat format = AVIF_PIXEL_FORMAT_YUV420;
  if (recipe.sampling == 422) format = AVIF_PIXEL_FORMAT_YUV422;
  if (recipe.sampling == 444) format = AVIF_PIXEL_FORMAT_YUV444;
  if (recipe.channels < 3) format = AVIF_PIXEL_FORMAT_YUV400;
  const std::unique_ptr<avifImage, void (*)(avifImage*)> image(
      avifImageCreate(kWidth, kHeight, static_cast<std::uint32_t>(recipe.bits), format),
      avifImageDestroy);
  image->matrixCoefficients = static_cast<avifMatrixCoefficients>(recipe.matrix);
  image->yuvRange = recipe.full_range ? AVIF_RANGE_FULL : AVIF_RANGE_LIMITED;

  std::vector<std::uint16_t> pixels(std::size_t{4} * kWidth * kHeight);
  std::mt19937 random(pixels.size());
  for (std::uint16_t& sample : pixels) sample = static_cast<std::uint16_t>(random());
  avifRGBImage rgb{};
  avifRGBImageSetDefaults(&rgb, image.get());
  rgb.depth = 16;
  rgb.ignoreAlpha = recipe.channels % 2;
  rgb.pixels = reinterpret_cast<std::uint8_t*>(pixels.data());
  rgb.rowBytes = 8 * kWidth;

  const std::unique_ptr<avifEncoder, void (*)(avifEncoder*)> encoder(avifEncoderCreate(),
                                                                     avifEncoderDestroy);
  encoder->speed = AVIF_SPEED_FASTEST;
  avifRWData written{};
  if (avifImageRGBToYUV(image.get(), &rgb) == AVIF_RESULT_OK &&
      avifEncoderWrite(encoder.get(), image.get(), &written) == AVIF_RESULT_OK) {
    file.assign(written.data, written.data + written.size);
  }
  avifRWDataFree(&written);
#endif
  return file;
}

}  // namespace test
