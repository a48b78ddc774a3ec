#pragma once

// What the image formats' targets have in common.

#include <string>

#include "data/codecs/image/image_format.hpp"
#include "tests/data/codecs/pictures.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace fuzz {

/// If the file is of this format, decodes it in a mode and a window that its bytes choose, and
/// requires that no pixel depends on what the output held or on the file decoded before.
void decode_image(const stoker::ImageFormat& format, stoker::Bytes file);

inline std::string text_of(const test::File& file) { return {file.begin(), file.end()}; }

/// `size` bytes, the least significant first.
std::string little(std::uint64_t number, std::size_t size);

std::string noise_bytes(std::size_t size);

/// A TIFF directory that holds only an orientation.
std::string exif_block(unsigned orientation);

}  // namespace fuzz
