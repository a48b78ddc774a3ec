#pragma once

// What a codec's file provides, and what all codecs have in common.

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "data/codecs/container.hpp"
#include "data/codecs/image/image_decoder.hpp"

namespace stoker {

struct ImageFormat {
  std::string_view name;

  /// Whether a file's first bytes are this format's.
  bool (*recognises)(std::string_view file);

  /// Null in a build that lacks `package`.
  std::unique_ptr<ImageCodec> (*make)() = nullptr;

  /// The library that decodes it, if any, with its version.
  std::string (*library)() = nullptr;

  /// Null if the format cannot state one.
  int (*orientation)(std::string_view file) = nullptr;

  /// Whether Pillow applies the orientation unasked.
  bool always_upright = false;

  /// The Debian package of an optional library.
  std::string_view package{};
};

extern const ImageFormat kJpegFormat;
extern const ImageFormat kPngFormat;
extern const ImageFormat kWebpFormat;
extern const ImageFormat kBmpFormat;
extern const ImageFormat kPnmFormat;
extern const ImageFormat kTiffFormat;
extern const ImageFormat kGifFormat;
extern const ImageFormat kAvifFormat;

inline constexpr std::array kImageFormats{&kJpegFormat, &kPngFormat,  &kWebpFormat, &kBmpFormat,
                                          &kPnmFormat,  &kTiffFormat, &kGifFormat,  &kAvifFormat};

/// The size that a header states. Throws BadData if it is empty or past a limit.
Extent checked_extent(std::uint32_t width, std::uint32_t height, const Limits& limits);

}  // namespace stoker
