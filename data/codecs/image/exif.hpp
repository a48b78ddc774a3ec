#pragma once

// A file's orientation, from 1 to 8, found where Pillow's `getexif` finds it: in its EXIF data, or
// else in its XMP. Metadata that is missing or broken means 1.

#include <string_view>
#include "data/codecs/image/image_decoder.hpp"

namespace stoker {

int jpeg_orientation(std::string_view file);
int png_orientation(std::string_view file);
int tiff_orientation(std::string_view file);
int webp_orientation(std::string_view file);

/// Shows another codec's picture as Pillow's `ImageOps.exif_transpose` turns it. Sizes and windows
/// are those of the turned picture, and only the matching window of the stored one is decoded.
class UprightCodec final : public ImageCodec {
 public:
  /// Call this before `open`. `orientation` is EXIF's, from 1 to 8.
  void wrap(ImageCodec& inner, int orientation);

  Extent open(Bytes file, const Limits& limits) override;
  [[nodiscard]] PixelType unchanged_type() const override { return inner_->unchanged_type(); }
  [[nodiscard]] Rect widen(Rect needed) const override { return needed; }
  void decode(const ImageView& out) override;
  void decode_unchanged(const ImageView& out) override;
  [[nodiscard]] std::string damage() const override { return inner_->damage(); }

 private:
  [[nodiscard]] Rect stored_rect(Rect upright) const;

  /// Room for the stored pixels that `out` needs.
  ImageView room_for(const ImageView& out);
  void turn(const ImageView& stored, const ImageView& out) const;

  ImageCodec* inner_ = nullptr;
  Extent stored_extent_;
  Buffer stored_;

  /// From upright to stored: swap the axes, then mirror each.
  bool swaps_ = false;
  bool mirrors_x_ = false;
  bool mirrors_y_ = false;
};

}  // namespace stoker
