#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/pixels/elements.hpp"
#include "pipeline/plan/op_kind.hpp"
#include "pipeline/plan/plan.hpp"
#include "pipeline/spec/argument_checker.hpp"

namespace stoker {

/// One filter, or two that are equally likely.
struct FilterChoice {
  ResampleFilter first;
  ResampleFilter second;

  ResampleFilter draw(Random& random) const {
    return first == second || random.below(2) == 0 ? first : second;
  }
};

/// Builds one field's plan. Each op's `compile` calls it to check the value that it gets, and to
/// say what it does. It tracks the value's type from op to op.
class FieldBuilder : public ArgumentChecker {
 public:
  /// `input` is the type of the column.
  FieldBuilder(const PipelineSpec& spec, const FieldSpec& field, const ValueType& input);

  /// Makes `owner.ops[at]` the current op. `owner` is this field, or the field that it follows.
  void begin_op(const FieldSpec& owner, std::size_t at);

  /// Call this once, before the ops that are repeated from the field that this one follows.
  void begin_following();

  [[nodiscard]] const ValueType& type() const { return field_.type; }

  /// These refuse the op unless its input is bytes, or a tensor. `what` is a phrase such as "a
  /// file".
  void require_bytes(std::string_view what) const;
  void require_tensor() const;

  /// The key of the current op's random draws.
  [[nodiscard]] std::uint64_t key() const;

  /// Adds a step that the worker runs. The worker then also runs any image ops before it.
  void add_step(ValueStep step, const ValueType& result);

  /// Converts the elements of a tensor, unless they already have this type.
  void cast(DType dtype);

  /// Pads or concatenates the rows. No op can come after this one.
  void collate(const Sequence& sequence);

  /// Pads the height and width of pictures or of a stack of masks. Only `collate` may follow.
  void pad_pictures(const PadImage& op);

  /// The pipeline's `batch_shapes`. In a check of the ops alone, there are none.
  [[nodiscard]] const std::optional<BatchShapes>& batch_shapes() const {
    return spec_.order.batch_shapes;
  }

  FieldPlan finish();

  // The rest is for image ops. All but `decode` refuse the op unless its input can be pixels.

  void decode(const DecodeImage& op);

  /// Checks a `size` argument of one number or two.
  Extent extent_of(const Size& size);

  /// These check the op's argument. In an op that is repeated from another field, this field's own
  /// `interpolation` and `fill` apply instead, so that a mask is not blended.
  ResampleFilter filter_of(Interpolation interpolation);
  FilterChoice filters_of(Interpolation interpolation);  ///< It also takes `random`.
  std::uint32_t fill_of(const OneOrMore<int>& fill);

  /// Checks a `padding` argument of one, two or four numbers.
  [[nodiscard]] Margins margins_of(const OneOrMore<int>& padding) const;

  /// Checks the arguments of an affine op, and returns a warp that does not move anything yet.
  Effect warp_of(Interpolation interpolation, const OneOrMore<int>& fill);

  /// Checks the `dtype` argument of an op that calls `convert`.
  [[nodiscard]] Encoding float_encoding_of(DType dtype) const;

  /// Expands an argument that is given once or per channel to one value for each possible channel.
  template <class T>
  std::vector<T> per_channel(std::string_view key, const OneOrMore<T>& given) {
    const std::size_t channels = require_per_channel(key, given.values.size());
    return given.values.size() > 1 ? given.values : std::vector<T>(channels, given.values[0]);
  }

  /// Adds an op that crops, pads, flips or resizes. `draw` is called for each image. `result` is
  /// the size that the op gives every image, if that is fixed.
  void move_pixels(std::optional<Extent> result, std::function<void(Geometry&, Random&)> draw);

  /// Records that the op moves pixels although it runs as an effect, as a flip after a colour op
  /// does.
  void note_move();

  /// Refuses the op unless its input is uint8 colours, which effects need.
  void require_colors();

  /// Adds an op that keeps the image's size. With probability `p`, `draw` is called for an image,
  /// and appends up to `most` effects. If a later op moves pixels, the worker runs these effects
  /// instead of the back end.
  void add_effects(double p, int most, std::function<void(Extent, Random&, Effects&)> draw);
  void need_room_to_blur() { image().blurs = true; }
  [[nodiscard]] bool has_effects() const { return field_.image && !field_.image->effects.empty(); }

  /// The encoding of the pixels at this point: `bytes` until `convert` has been called.
  [[nodiscard]] Encoding encoding() const {
    return field_.lookup.empty() ? Encoding::bytes : encoding_of(type().dtype);
  }

  /// Maps each channel's 256 values to elements of another type. Only erasing can follow this.
  void convert(DType dtype, Layout layout, std::vector<std::uint32_t> lookup);

 private:
  ImageSteps& image();
  void end_image();
  void set_image_shape(std::optional<Extent> extent);
  [[nodiscard]] std::optional<Extent> extent() const;
  std::int64_t max_pixels();
  std::size_t require_per_channel(std::string_view key, std::size_t given);

  const PipelineSpec& spec_;
  const FieldSpec& own_;
  FieldPlan field_;

  // The current op.
  const FieldSpec* owner_;
  std::size_t at_ = 0;

  bool has_moved_ = false;
};

}  // namespace stoker
