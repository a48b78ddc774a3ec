#pragma once

#include <cstdint>
#include <vector>

#include "pipeline/pixels/pass.hpp"
#include "stoker/ops.hpp"

namespace stoker {

enum class Direction : std::uint8_t { across, down };

/// Padding on each side of an image.
struct Margins {
  int left = 0;
  int top = 0;
  int right = 0;
  int bottom = 0;

  /// The padded image, in the image's own coordinates.
  [[nodiscard]] Rect around(Extent size) const {
    return {{-left, size.width + right}, {-top, size.height + bottom}};
  }
};

/// Records what the ops do to one image, without touching a pixel, and fuses it into passes.
/// Throws BadData if the image would outgrow its limit.
class Geometry {
 public:
  /// Starts again, with an image that nothing has been done to.
  void reset(Extent extent, std::int64_t max_pixels);

  [[nodiscard]] Extent extent() const { return {passes_.back().x.out, passes_.back().y.out}; }

  /// Keeps a rectangle. Whatever part of it lies outside the image has the colour `fill`, or
  /// repeats the image as `mode` says.
  void window(Rect rect, std::uint32_t fill = 0, PaddingMode mode = PaddingMode::constant);
  void mirror(Direction direction = Direction::across);
  void resample(Extent to, ResampleFilter filter);

  /// There is always at least one pass. Each takes the output of the one before.
  [[nodiscard]] const std::vector<Pass>& passes() const { return passes_; }

 private:
  void extend(Rect rect, Border border);
  void begin_pass(Extent to, ResampleFilter filter);
  void require_size(std::int64_t width, std::int64_t height) const;

  std::vector<Pass> passes_;
  std::int64_t max_pixels_ = 0;
};

inline Rect output_of(const Pass& pass) { return Rect::whole({pass.x.out, pass.y.out}); }

/// The input pixels that a part of a pass's output is made from. Empty if that part is all fill.
Rect input_of(const Pass& pass, Rect output);

/// Whether a pass only crops, so that running it is a matter of renumbering pixels.
bool only_crops(const Pass& pass);

/// Whether all of a pass's numbers are in range, so that running it stays inside `input_of`.
bool well_formed(const Pass& pass);

/// The size of the weight tables that the GPU needs for both axes.
std::size_t table_bytes(const Pass& pass);

}  // namespace stoker
