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

/// One field's plan while its ops are added. It knows the type of the value so far.
class FieldBuilder : public ArgumentChecker {
 public:
  /// `input` is what the first op gets.
  FieldBuilder(const PipelineSpec& spec, const FieldSpec& field, const ValueType& input);

  /// Turns to one of the field's own ops, or to one that it repeats of its leader's.
  void begin_op(const FieldSpec& owner, std::size_t at);

  /// Before the first that it repeats.
  void begin_following();

  [[nodiscard]] const ValueType& type() const { return field_.type; }

  /// These refuse the op unless the value is of their kind. `what` is as "a file".
  void require_bytes(std::string_view what) const;
  void require_tensor() const;

  /// Keys the current op's draws.
  [[nodiscard]] std::uint64_t key() const;

  /// Any image ops before it are then run by the worker too.
  void add_step(ValueStep step, const ValueType& result);

  /// Nothing can follow this.
  void collate(const Sequence& sequence);

  FieldPlan finish();

  // What image ops are made of. All but `decode` refuse the op unless the value can be pixels.

  void decode(const DecodeImage& op);

  /// A `size` of one number or two, checked.
  Extent extent_of(const Size& size);

  /// An op that is repeated gets the field's own, whatever it gives. Nothing blends a follower
  /// unless the field says so.
  Filter filter_of(Interpolation interpolation);
  std::uint32_t fill_of(const OneOrMore<int>& fill);

  /// An argument given for all channels or for each, as one value for each that there may be.
  template <class T>
  std::vector<T> per_channel(std::string_view key, const OneOrMore<T>& given) {
    const std::size_t channels = require_per_channel(key, given.values.size());
    return given.values.size() > 1 ? given.values : std::vector<T>(channels, given.values[0]);
  }

  /// `result` is the size that the op gives every image, if there is one.
  void move_pixels(std::optional<Extent> result, std::function<void(Geometry&, Random&)> draw);

  /// For an effect that a follower repeats as a move.
  void note_move();

  /// Refuses the op unless the pixels can have effects.
  void require_colors();

  /// With probability `p`, `draw` adds `most` effects at most. A move that comes after any has to
  /// start from their result, so the worker then runs them.
  void add_effects(double p, int most, std::function<void(Extent, Random&, Effects&)> draw);
  void need_room_to_blur() { image().blurs = true; }
  [[nodiscard]] bool has_effects() const { return field_.image && !field_.image->effects.empty(); }

  /// `bytes` before `convert`.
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
