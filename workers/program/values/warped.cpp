// Pixels that follow a picture through affine ops. They are height x width x channels, and an
// `ImageValue` before this one has checked that they suit the filter and the fill.

#include <algorithm>
#include <bit>

#include "pipeline/pixels/elements.hpp"
#include "pipeline/pixels/host_effects.hpp"
#include "pipeline/pixels/host_pass.hpp"
#include "workers/program/values/annotations.hpp"

namespace stoker {
namespace {

class WarpedValue final : public LazyValue {
 public:
  WarpedValue(Following following, LazyValue& input, WorkerContext context)
      : LazyValue(context), following_(following), input_(input), leader_(*context.leader) {}

 private:
  void begin(Place /*place*/) override {
    const auto [dtype, shape] = input_.type();
    extent_ = {shape.extents[1], shape.extents[0]};
    pixel_bytes_ = shape.extents[2] * static_cast<int>(size_of(dtype));
    require_same_aspect(extent_, transform_of(leader_));
    const Extent size = leader_.transform.size();
    set_limited_type({dtype, Shape::of({size.height, size.width, shape.extents[2]})});
  }

  void make(MutableBytes out) override {
    image_ = next_image(extent_);
    input_.write({image_.data, image_.bytes()});
    meter().enter(Meter::kTransform);
    const std::int64_t max_pixels = limits().sample_bytes / pixel_bytes_;
    geometry_.reset(extent_, max_pixels);
    geometry_.resample(leader_.transform.original, following_.filter);
    for (const Motion& motion : leader_.transform.motions) {
      if (motion.form == Motion::Form::warp) {
        run_passes();
        warp(motion);
        geometry_.reset(motion.to, max_pixels);
      } else {
        geometry_.repeat(motion, following_.filter, following_.fill);
      }
    }
    run_passes();
    copy_bytes({image_.data, image_.bytes()}, out.data());
  }

  /// Memory that `image_` does not use.
  ImageView next_image(Extent size) {
    holder_ = 1 - holder_;
    ImageView image{nullptr, Rect::whole(size), pixel_bytes_};
    image.data = images_[holder_].take(image.bytes()).data();
    return image;
  }

  void run_passes() {
    for (const Pass& pass : geometry_.passes()) {
      const ImageView next = next_image({pass.x.out, pass.y.out});
      host_pass_.run(pass, type().dtype, image_, next);
      image_ = next;
    }
  }

  void warp(const Motion& motion) {
    const ImageView next = next_image(motion.to);
    if (following_.filter == ResampleFilter::nearest) {
      const auto levels = std::bit_cast<std::array<std::uint8_t, 4>>(following_.fill);
      std::array<std::uint8_t, ImageSteps::kMostChannels * sizeof(double)> fill{};
      cast_elements(DType::uint8, std::span(levels).first(to_size(type().shape.extents[2])),
                    type().dtype, std::span(fill).first(to_size(pixel_bytes_)));
      warp_nearest(motion.matrix, image_, fill.data(), next.data);
    } else {
      Effect effect{
          .form = Effect::Form::warp, .values = {following_.fill}, .filter = following_.filter};
      std::ranges::copy(motion.matrix, effect.matrix);
      std::uint8_t* const canvas = canvas_.take(canvas_bytes(image_.bytes(), false)).data();
      apply_effects({&effect, 1}, image_, canvas, {}, {}, next.data);
    }
    image_ = next;
  }

  Following following_;
  LazyValue& input_;
  const Leader& leader_;
  Extent extent_;
  int pixel_bytes_ = 0;

  Geometry geometry_;
  HostPass host_pass_;
  ImageView image_;
  std::array<Buffer, 2> images_;
  std::size_t holder_ = 0;
  Buffer canvas_;
};

}  // namespace

OwnedValue make_value(const WarpStep& step, LazyValue& input, WorkerContext context) {
  return std::make_unique<WarpedValue>(step.following, input, context);
}

}  // namespace stoker
