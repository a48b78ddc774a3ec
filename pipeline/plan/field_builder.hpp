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
  /// `input` is the type of the column. `column` and `leader`, which is the field that this one
  /// follows, are null if they are not known.
  FieldBuilder(const PipelineSpec& spec, const FieldSpec& field, const ValueType& input,
               const Column* column = nullptr, const FieldPlan* leader = nullptr);

  /// Makes the field's op number `at` the current one.
  void begin_op(std::size_t at);

  [[nodiscard]] const ValueType& type() const { return field_.type; }

  /// The column, if it is known and the current op gets it as the source gave it. Otherwise null.
  [[nodiscard]] const Column* unchanged_column() const { return at_ == 0 ? column_ : nullptr; }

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

  FieldPlan finish();

  // These are for a field that follows another.

  /// If no op says how: keeps the same rows as boxes do, or else moves pixels as a picture does.
  void follow_by_default();

  /// Refuses the op unless the field follows a picture, or the boxes of one. `places_points` also
  /// refuses a picture that may show an object more than once.
  void require_leader(bool places_points) const;

  /// Adds the step of an op whose `traits.follows` is set.
  void follow_with(ValueStep step, Annotation annotation, const ValueType& result);

  [[nodiscard]] bool follows_boxes() const;

  /// Whether the picture may be mirrored.
  [[nodiscard]] bool leader_flips() const { return leader_ != nullptr && leader_->published.flips; }

  /// The final size of the picture, if all have the same.
  [[nodiscard]] std::optional<Extent> leader_size() const;

  /// The type, with a first axis that varies if the field follows boxes.
  [[nodiscard]] ValueType with_rows_dropped(ValueType type) const;

  /// The field's key `fill`, as one number.
  [[nodiscard]] int own_fill() const;

  /// Whether the value is objects x height x width, from `as_masks`.
  [[nodiscard]] bool is_mask_stack() const { return field_.annotation == Annotation::masks; }

  // The rest is for image ops. All but `decode` refuse the op unless its input can be pixels.

  void decode(const DecodeImage& op);

  /// Checks a `size` argument of one number or two.
  Extent extent_of(const Size& size);

  /// These check the op's argument. In a mask that follows another field, the filter is always the
  /// nearest pixel.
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

  /// The same for an op whose result has a random size.
  void move_pixels_to_drawn_size(std::function<void(Geometry&, Random&)> draw);

  /// An op that never pads or mirrors calls this before it moves pixels. A resize after only such
  /// ops needs no `Frame`.
  void note_only_crops() { only_crops_ = true; }

  /// An op that may mirror the picture calls this, since keypoints must then change sides.
  void note_flip() { field_.published.flips = true; }

  /// An op with a `padding_mode` calls this, since boxes can follow only a constant.
  void note_padding(PaddingMode mode);

  /// Lets the op's `draw` call `Geometry::boxes`. `name` is that of their field, if it is given.
  void look_at_boxes(const std::optional<std::string>& name);

  /// Refuses the op unless its input is uint8 colours, which effects need.
  void require_colors();

  /// Adds an op that keeps the image's size. With probability `p`, `draw` is called for an image,
  /// and appends up to `most` effects. If an op that moves pixels comes after, the worker runs
  /// these effects instead of the back end, but see `OpTraits::stages`. A flip gives its direction
  /// in `mirrors`.
  void add_effects(double p, int most, std::function<void(Extent, Random&, Effects&)> draw,
                   std::optional<Direction> mirrors = {});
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
  [[nodiscard]] bool stages() const;
  ImageSteps& image_to_move();
  void add_move(std::optional<Extent> result, std::function<void(Geometry&, Random&)> draw);
  void note_move();
  void follow_as_pixels();
  void finish_following();
  void finish_padding();
  void set_image_shape(std::optional<Extent> extent);
  [[nodiscard]] std::optional<Extent> extent() const;
  std::int64_t max_pixels();
  std::size_t require_per_channel(std::string_view key, std::size_t given);

  const PipelineSpec& spec_;
  const FieldSpec& own_;
  const Column* column_;
  const FieldPlan* leader_;
  FieldPlan field_;

  // The current op.
  std::size_t at_ = 0;
  bool has_filter_ = false;
  bool only_crops_ = false;

  bool has_moved_ = false;
  bool is_in_line_ = false;  ///< Whether it holds pixels of the size of its leader's.

  // In the current image steps.
  bool has_resized_ = false;
  bool pads_or_mirrors_ = false;
};

}  // namespace stoker
