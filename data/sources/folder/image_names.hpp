#pragma once

// What the name of a file in an image folder says about it.

#include <cstdint>
#include <string>
#include <string_view>

namespace stoker {

enum class NameKind : std::uint8_t {
  junk,  ///< What operating systems and editors leave in folders.
  image,
  other_image,  ///< A picture in a format that has no codec here.
  archive,
  annotation,  ///< Text, which often lies beside pictures.
  unknown,
};

NameKind kind_of_name(std::string_view name);

/// Whether a file begins as the common formats of pictures do. False if it cannot be read.
bool begins_as_picture(const std::string& path);

/// The same for the first `kPictureStart` bytes of a file.
constexpr std::size_t kPictureStart = 12;
bool is_start_of_picture(std::string_view start);

/// The suffixes of images, for messages.
std::string image_suffixes();

}  // namespace stoker
