#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/pixels/pass.hpp"
#include "pipeline/plan/transform.hpp"
#include "stoker/ops.hpp"

namespace stoker {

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
  /// Has every later window, mirror and resample added to the transform of `leader`, if not null.
  void publish_to(Leader* leader) { leader_ = leader; }

  /// The size that this image's batch has, in a pipeline with `batch_shapes`. `reset` keeps it.
  [[nodiscard]] std::optional<Extent> batch_shape() const { return batch_shape_; }
  void set_batch_shape(std::optional<Extent> shape) { batch_shape_ = shape; }

  /// Starts again, with an image that nothing has been done to.
  void reset(Extent extent, std::int64_t max_pixels);

  [[nodiscard]] Extent extent() const { return {passes_.back().x.out, passes_.back().y.out}; }

  /// Keeps a rectangle. Whatever part of it lies outside the image has the colour `fill`, or
  /// repeats the image as `mode` says.
  void window(Rect rect, std::uint32_t fill = 0, PaddingMode mode = PaddingMode::constant);
  void mirror(Direction direction = Direction::across);
  void resample(Extent to, ResampleFilter filter);

  /// The boxes that follow the image, where they are now. The op must have called `look_at_boxes`.
  [[nodiscard]] std::span<const Box> boxes() const;

  /// Keeps a rectangle inside the image, and only the boxes whose centres are in it.
  void crop_to_centres(Rect rect);

  /// Repeats what was done to another image of this size. It must not be a warp.
  void repeat(const Motion& motion, ResampleFilter filter, std::uint32_t fill);

  /// There is always at least one pass. Each takes the output of the one before.
  [[nodiscard]] const std::vector<Pass>& passes() const { return passes_; }

 private:
  void publish(Motion motion, Extent to);
  void extend(Rect rect, Border border);
  void begin_pass(Extent to, ResampleFilter filter);
  void require_size(std::int64_t width, std::int64_t height) const;

  std::vector<Pass> passes_;
  std::int64_t max_pixels_ = 0;
  Leader* leader_ = nullptr;
  std::optional<Extent> batch_shape_;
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
