#pragma once

// A file's orientation, from 1 to 8, found where Pillow's `getexif` finds it: in its EXIF data, or
// else in its XMP. Metadata that is missing or broken means 1.

#include <string_view>

namespace stoker {

int jpeg_orientation(std::string_view file);
int png_orientation(std::string_view file);
int tiff_orientation(std::string_view file);
int webp_orientation(std::string_view file);

}  // namespace stoker
