#pragma once

// What a codec's file provides, and what all codecs have in common.

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "codecs/image_decoder.hpp"

namespace stoker {

struct ImageFormat {
  std::string_view name;

  /// Whether a file's first bytes are this format's.
  bool (*recognises)(std::string_view file);
  std::unique_ptr<ImageCodec> (*make)();

  /// The library that decodes it, with its version.
  std::string (*library)();
};

extern const ImageFormat kJpegFormat;
extern const ImageFormat kPngFormat;

inline constexpr std::array kImageFormats{&kJpegFormat, &kPngFormat};

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The size that a header states. Throws BadData if it is past a limit.
Extent checked_extent(std::uint32_t width, std::uint32_t height, const Limits& limits);

}  // namespace stoker
