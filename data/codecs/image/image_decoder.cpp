#include "data/codecs/image/image_decoder.hpp"
#include <fmt/core.h>
#include <algorithm>
#include <utility>
#include "base/system/faults.hpp"
#include "data/codecs/audio/sound_file.hpp"
#include "data/codecs/content.hpp"
#include "data/codecs/image/exif.hpp"
#include "data/codecs/image/image_format.hpp"

namespace stoker {

ImageDecoder::ImageDecoder() : upright_(std::make_unique<UprightCodec>()) {
  for (const ImageFormat* format : kImageFormats) {
    codecs_.push_back(format->make ? format->make() : nullptr);
  }
}

ImageDecoder::~ImageDecoder() = default;

ImageCodec& ImageDecoder::codec_for(Bytes file, Exif exif, bool strict) {
  for (std::size_t i = 0; i < codecs_.size(); ++i) {
    const ImageFormat& format = *kImageFormats.at(i);
    if (!format.recognises(text_of(file))) continue;
    if (!codecs_[i]) refuse_without(format.name, format.package);
    codecs_[i]->set_strict(strict);
    const bool turns =
        format.orientation != nullptr && (exif == Exif::apply || format.always_upright);
    const int orientation = turns ? format.orientation(text_of(file)) : 1;
    if (orientation == 1) return *codecs_[i];
    upright_->wrap(*codecs_[i], orientation);
    return *upright_;
  }
  std::string names;
  for (const ImageFormat* format : kImageFormats) {
    if (!names.empty()) names += format == kImageFormats.back() ? " and " : ", ";
    names += format->name;
  }
  refuse_content(text_of(file), fmt::format("only {} are supported", names));
}

std::vector<std::string> codec_descriptions() {
  std::vector<std::string> descriptions;
  for (const ImageFormat* format : kImageFormats) {
    if (!format->make) continue;
    descriptions.push_back(
        fmt::format("{} ({})", format->name, format->library ? format->library() : "built in"));
  }
  describe_sound_formats(descriptions);
  return descriptions;
}

Extent checked_extent(std::uint32_t width, std::uint32_t height, const Limits& limits) {
  if (width == 0 || height == 0) {
    throw BadData(fmt::format("the image is {} x {} pixels, so it is empty", width, height));
  }
  if (std::cmp_greater(std::max(width, height), kMaxSide)) {
    throw BadData(
        fmt::format("the image is {} x {} pixels, and no side may be longer than {}, whatever "
                    "limits.image_pixels allows",
                    width, height, kMaxSide));
  }
  if (std::int64_t{width} * height > limits.image_pixels) {
    throw BadData(fmt::format("the image is {} x {} pixels, more than limits.image_pixels ({})",
                              width, height, limits.image_pixels));
  }
  return {static_cast<int>(width), static_cast<int>(height)};
}

}  // namespace stoker
