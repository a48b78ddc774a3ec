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
  struct Signature {
    std::size_t offset = 0;
    std::string_view bytes{};
  };

  std::string_view name;

  /// An image folder lists the files with these suffixes. Decoding goes by content alone.
  std::array<std::string_view, 8> suffixes;

  /// Bytes within a file's first 12 that other data is very unlikely to have, if there are any.
  /// Sources use them to notice images that would be left out because of their names.
  Signature signature{};

  /// Whether a file starts as this format does.
  bool (*recognises)(std::string_view file);

  /// Null in a build that lacks `package`.
  std::unique_ptr<ImageCodec> (*make)() = nullptr;

  /// The name and version of the library that decodes it. Null if Stoker decodes it itself.
  std::string (*library)() = nullptr;

  /// Reads a file's EXIF orientation. Null if the format cannot hold one.
  int (*orientation)(std::string_view file) = nullptr;

  /// Whether the orientation is applied even without `exif`, as Pillow does for this format.
  bool always_upright = false;

  /// The Debian package of the library, if the library is optional.
  std::string_view package{};
};

// The table of image formats, in the order in which they are tried. Each line's file defines the
// constant `kinds::kName`, which does not compile without the line.
// clang-format off
#define STOKER_IMAGE_FORMATS(X) \
  X(Jpeg) \
  X(Png) \
  X(Webp) \
  X(Bmp) \
  X(Pnm) \
  X(Tiff) \
  X(Gif) \
  X(Avif)
// clang-format on

namespace kinds {
#define STOKER_DECLARE_FORMAT(Name) extern const ImageFormat k##Name;
STOKER_IMAGE_FORMATS(STOKER_DECLARE_FORMAT)
}  // namespace kinds

#define STOKER_FORMAT_ADDRESS(Name) &kinds::k##Name,
inline constexpr std::array kImageFormats{STOKER_IMAGE_FORMATS(STOKER_FORMAT_ADDRESS)};

/// The size that a header states. Throws BadData if it is empty or past a limit.
Extent checked_extent(std::uint32_t width, std::uint32_t height, const Limits& limits);

}  // namespace stoker
