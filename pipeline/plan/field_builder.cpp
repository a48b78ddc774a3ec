#include "pipeline/plan/field_builder.hpp"

#include <algorithm>
#include <utility>

#include "base/text/text.hpp"

namespace stoker {

FieldBuilder::FieldBuilder(const PipelineSpec& spec, const FieldSpec& field, const ValueType& input,
                           const Column* column, const FieldPlan* leader)
    : spec_(spec), own_(field), column_(column), leader_(leader) {
  field_.name = field.name;
  field_.type = input;
}

void FieldBuilder::begin_op(std::size_t at) {
  at_ = at;
  has_filter_ = only_crops_ = false;
  const OpSpec& op = own_.ops[at];
  set_current_op(fmt::format("fields.{}.ops[{}]", own_.name, at), op_name(op));
  if (field_.sequence) {
    refuse("", fmt::format("put it before {}, which must come last", op_name(own_.ops[at - 1])));
  }
  const OpTraits::Collation collation = traits_of(op).collation;
  const bool collates_masks = is_mask_stack() && (collation == OpTraits::Collation::pad ||
                                                  collation == OpTraits::Collation::concat);
  if (field_.pad_image && !collates_masks) {
    refuse("", "put it before pad_image, which must come last");
  }
  if (!field_.lookup.empty() && !traits_of(op).may_follow_normalize) {
    refuse("",
           "put it before normalize, which must come last but for random_erasing and pad_image");
  }
}

void FieldBuilder::require_bytes(std::string_view what) const {
  if (!type().is_tensor) return;
  refuse("", fmt::format("it needs {}, and the {} {}", what,
                         at_ == 0 ? "column holds" : "value is already decoded, as",
                         to_string(type())));
}

void FieldBuilder::require_tensor() const {
  if (type().is_tensor) return;
  refuse(
      "",
      "it needs numbers, and the column holds bytes: put decode_npy, decode_audio, decode_image, "
      "parse_int or parse_float before it");
}

std::uint64_t FieldBuilder::key() const {
  const std::string_view name = op_name(own_.ops[at_]);
  const auto occurrence = std::ranges::count(std::span(own_.ops).first(at_), name, op_name);
  return Hash().add(spec_.seed).add(own_.name).add(name).add(to_size(occurrence)).value();
}

void FieldBuilder::end_image() {
  if (!field_.image) return;
  field_.steps.emplace_back(std::move(*field_.image));
  field_.image.reset();
  has_resized_ = pads_or_mirrors_ = false;
  field_.steps_keep_length = false;
}

void FieldBuilder::add_step(ValueStep step, const ValueType& result) {
  end_image();
  field_.steps.push_back(std::move(step));
  field_.type = result;
  is_in_line_ = false;
  field_.steps_keep_length = false;
}

void FieldBuilder::cast(DType dtype) {
  require_tensor();
  if (type().dtype == dtype) return;
  end_image();
  field_.steps.emplace_back(Cast{dtype});
  field_.type.dtype = dtype;
}

void FieldBuilder::collate(const Sequence& sequence) {
  require_tensor();
  end_image();
  field_.sequence = sequence;
  if (std::optional<Shape>& shape = field_.type.shape) {
    shape->rank = std::max(shape->rank, 1U);
    shape->extents[0] = kVaries;
  }
}

void FieldBuilder::pad_pictures(const PadImage& op) {
  if (!is_in_line_ && !is_mask_stack()) image();
  field_.pad_image = field_.published.padding = op;
  if (std::optional<Shape>& shape = field_.type.shape) {
    std::fill_n(shape->extents.begin() + (is_mask_stack() ? 1 : 0), 2, kVaries);
  }
}

void FieldBuilder::finish_padding() {
  const bool can_be_padded =
      is_in_line_ && leader_ != nullptr && (is_mask_stack() || !field_.sequence);
  if (!field_.pad_image && can_be_padded && leader_->published.padding) {
    PadImage alike = *leader_->published.padding;
    alike.value.reset();
    pad_pictures(alike);
  }
  if (field_.pad_image && is_mask_stack() && !field_.sequence) collate({});
}

FieldPlan FieldBuilder::finish() {
  using Form = FieldPlan::Form;
  finish_padding();
  field_.form = field_.image ? Form::image : type().is_tensor ? Form::tensor : Form::host_bytes;
  field_.fixed = type().fixed();
  finish_following();
  if (const auto& image = field_.image) {
    // If the channels depend on the sample, guess: files decoded as `unchanged` are mostly masks,
    // and arrays are mostly in colour.
    field_.format.channels = image->channels.value_or(image->decode ? 1 : 3);
  }
  return std::move(field_);
}

}  // namespace stoker
