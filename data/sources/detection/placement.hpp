#pragma once

// Annotations are drawn on one view of a picture, and a pipeline may decode another: the two may
// differ in whether the EXIF orientation is applied, and in size.

#include <cstdint>

#include "base/tensor/buffer.hpp"
#include "data/codecs/image/image_decoder.hpp"
#include "data/sources/detection/objects.hpp"
#include "data/sources/detection/outline.hpp"
#include "stoker/sources.hpp"

namespace stoker::detection {

/// Takes a picture's annotations to where they belong in its decoded pixels.
class Placement {
 public:
  struct Rules {
    DrawnOn drawn_on = DrawnOn::automatic;
    bool accepts_resized = false;

    /// What the pipeline does about the orientation.
    Exif exif = Exif::ignore;
  };

  /// Throws BadData if the file is no picture, or if it is not clear where the objects belong.
  Placement(Bytes file, const Objects& objects, const Rules& rules, ImageDecoder& decoder,
            const Limits& limits);

  /// The size of the picture that the annotations were drawn on.
  [[nodiscard]] Extent drawn() const { return drawn_; }

  /// `drawn`, turned as the decoded picture is.
  [[nodiscard]] Extent mask_size() const;

  [[nodiscard]] Corners place(const Corners& box) const;

  /// Throws BadData if left and right would change places.
  [[nodiscard]] Keypoint place(const Keypoint& point) const;

  /// For drawing on memory that has the rows of `mask_size`.
  [[nodiscard]] MaskView view_of(std::uint8_t* mask) const;

 private:
  /// `inset` is 1 for coordinates that number pixels, and 0 for those that lie between them.
  [[nodiscard]] std::array<float, 2> place(float x, float y, float inset) const;

  Extent drawn_;
  Extent decoded_;
  bool are_fractions_;

  // Applied in this order.
  std::array<double, 2> scale_{1, 1};
  bool swaps_ = false;
  bool mirrors_x_ = false;
  bool mirrors_y_ = false;
};

}  // namespace stoker::detection
