#include "data/sources/detection/placement.hpp"

#include <algorithm>
#include <utility>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "base/text/text.hpp"
#include "data/codecs/image/image_format.hpp"

namespace stoker::detection {
namespace {

Extent transposed_if(bool swaps, Extent size) {
  return swaps ? Extent{size.height, size.width} : size;
}

bool is_same_size(Extent a, Extent b) { return a.width == b.width && a.height == b.height; }

/// What a picture's headers say.
struct PictureViews {
  PictureViews(Bytes file, Exif exif, ImageDecoder& decoder, const Limits& limits)
      : decoded(decoder.codec_for(file, exif).open(file, limits)) {
    const ImageFormat& format = **std::ranges::find_if(
        kImageFormats, [&](const ImageFormat* each) { return each->recognises(text_of(file)); });
    if (format.orientation != nullptr) orientation = format.orientation(text_of(file));
    is_decoded_upright = exif == Exif::apply || format.always_upright;
  }

  [[nodiscard]] bool swaps() const { return orientation >= 5; }
  [[nodiscard]] Extent size(bool upright) const {
    return transposed_if(swaps() && upright != is_decoded_upright, decoded);
  }

  Extent decoded;
  int orientation = 1;
  bool is_decoded_upright = false;
};

bool holds_all(Extent size, const std::vector<Corners>& boxes) {
  return std::ranges::all_of(boxes, [&](const Corners& box) {
    return box[2] <= static_cast<float>(size.width + 1) &&
           box[3] <= static_cast<float>(size.height + 1);
  });
}

bool were_drawn_upright(const Objects& objects, const PictureViews& picture, DrawnOn drawn_on) {
  if (drawn_on != DrawnOn::automatic) return drawn_on == DrawnOn::upright;
  if (picture.orientation == 1) return true;
  const Extent upright = picture.size(true);
  const Extent stated = objects.size.value_or(Extent());
  if (picture.swaps() && upright.width != upright.height && stated.width != stated.height) {
    if ((stated.width > stated.height) == (upright.width > upright.height)) return true;
    // Many converters state the stored size, although the boxes were drawn in a viewer. So only a
    // box that does not fit the upright picture tells.
    if (holds_all(stated, objects.boxes) && !holds_all(transposed_if(true, stated), objects.boxes))
      return false;
  }
  throw BadData(fmt::format(
      "the picture has the EXIF orientation {}, and its width and height do not tell whether its "
      R"(objects were drawn before or after turning it (set source.drawn_on to "upright" or )"
      R"("stored"))",
      picture.orientation));
}

/// The size that the annotations are for. `actual` is that of the view that they were drawn on.
Extent drawn_size(const Objects& objects, Extent actual, bool swaps, bool accepts_resized) {
  Extent stated = objects.size.value_or(actual);
  if (swaps && (stated.width > stated.height) != (actual.width > actual.height)) {
    stated = transposed_if(true, stated);
  }
  if (is_same_size(stated, actual)) return actual;
  const bool is_transposed = is_same_size(transposed_if(true, stated), actual);
  if (accepts_resized && !is_transposed) return stated;
  throw BadData(fmt::format(
      "the annotations are for a picture {}, and this one is {} ({})",
      format_size(stated.width, stated.height), format_size(actual.width, actual.height),
      is_transposed ? "it was turned or lost its EXIF orientation, or the two numbers are swapped"
                    : R"(if the pictures were resized, add "resized" to source.accept)"));
}

}  // namespace

Placement::Placement(Bytes file, const Objects& objects, const Rules& rules, ImageDecoder& decoder,
                     const Limits& limits)
    : are_fractions_(objects.are_fractions) {
  const PictureViews picture(file, rules.exif, decoder, limits);
  drawn_ = decoded_ = picture.decoded;
  if (objects.labels.empty()) return;

  const bool upright = were_drawn_upright(objects, picture, rules.drawn_on);
  const Extent actual = picture.size(upright);
  drawn_ = drawn_size(objects, actual, picture.swaps(), rules.accepts_resized);
  scale_ = {static_cast<double>(actual.width) / (are_fractions_ ? 1 : drawn_.width),
            static_cast<double>(actual.height) / (are_fractions_ ? 1 : drawn_.height)};
  if (upright == picture.is_decoded_upright) return;

  const int orientation = picture.orientation;
  swaps_ = picture.swaps();
  mirrors_x_ = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  mirrors_y_ = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  // That leads from the upright picture to the stored one. The way back mirrors the other axis.
  if (swaps_ && !upright) std::swap(mirrors_x_, mirrors_y_);
}

Extent Placement::mask_size() const { return transposed_if(swaps_, drawn_); }

std::array<float, 2> Placement::place(float x, float y, float inset) const {
  x = static_cast<float>(x * scale_[0]);
  y = static_cast<float>(y * scale_[1]);
  if (swaps_) std::swap(x, y);
  return {mirrors_x_ ? static_cast<float>(decoded_.width) - inset - x : x,
          mirrors_y_ ? static_cast<float>(decoded_.height) - inset - y : y};
}

Corners Placement::place(const Corners& box) const {
  auto [left, top] = place(box[0], box[1], 0);
  auto [right, bottom] = place(box[2], box[3], 0);
  if (mirrors_x_) std::swap(left, right);
  if (mirrors_y_) std::swap(top, bottom);
  return {left, top, right, bottom};
}

Keypoint Placement::place(const Keypoint& point) const {
  if (swaps_ != (mirrors_x_ != mirrors_y_)) {
    throw BadData(
        "the picture's EXIF orientation mirrors it, which would exchange its left and right "
        "keypoints (set decode_image's exif to match the view that they were drawn on)");
  }
  if (point == Keypoint{}) return point;
  const auto [x, y] = place(point[0], point[1], are_fractions_ ? 0 : 1);
  return {x, y, point[2]};
}

MaskView Placement::view_of(std::uint8_t* mask) const {
  const auto [width, height] = mask_size();
  MaskView view{drawn_, mask, mirrors_x_ ? -1 : 1, mirrors_y_ ? -width : width};
  if (mirrors_x_) view.origin += width - 1;
  if (mirrors_y_) view.origin += std::ptrdiff_t{height - 1} * width;
  if (swaps_) std::swap(view.across, view.down);
  return view;
}

}  // namespace stoker::detection
