// The part of FieldBuilder for a field that follows another.

#include <utility>

#include "base/text/text.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {

void FieldBuilder::follow_by_default() {
  set_current_op("fields." + own_.name, "follow");
  if (follows_boxes()) {
    if (!type().is_tensor) {
      refuse("",
             "it needs a row of numbers for each box, and the column holds bytes: give the "
             "field an op such as decode_npy");
    }
    follow_with(RowStep{}, Annotation::rows, with_rows_dropped(type()));
  } else if (leader_->published.gives_size || leader_->published.padding) {
    follow_as_pixels();
  }
}

void FieldBuilder::follow_as_pixels() {
  if (!type().is_tensor) refuse("", R"(it needs pixels: give the field the op decode_image)");
  const Published& leader = leader_->published;
  const Following following{filter_of(own_.interpolation), fill_of(own_.fill)};
  set_image_shape(leader.size);
  if (leader.warps) {
    add_step(WarpStep{following}, type());
    image();
  } else {
    image().follows = following;
    image().most_frame_pixels = leader.most_frame_pixels;
  }
  is_in_line_ = true;
}

void FieldBuilder::require_leader(bool places_points) const {
  if (own_.follow.empty()) {
    refuse("", R"(it needs a picture to follow: give the field the key "follow")");
  }
  if (field_.annotation != Annotation::none) refuse("", "an earlier op says how the field follows");
  if (leader_ == nullptr) return;
  const Published& leader = leader_->published;
  if (!leader.has_picture) {
    refuse("", fmt::format(R"(it needs a picture to follow, and "{}" holds {}{})", leader_->name,
                           to_string(leader_->type),
                           leader_->type.is_tensor ? "" : ": give it the op decode_image"));
  }
  if (places_points && !leader.repeats_pixels_at.empty()) {
    refuse("", fmt::format(R"({} pads with copies of the picture, whose objects would have no )"
                           R"(labels; set its padding_mode to "constant")",
                           leader.repeats_pixels_at));
  }
}

bool FieldBuilder::follows_boxes() const {
  return leader_ != nullptr && leader_->annotation == Annotation::boxes;
}

std::optional<Extent> FieldBuilder::leader_size() const {
  return leader_ == nullptr ? std::nullopt : leader_->published.size;
}

ValueType FieldBuilder::with_rows_dropped(ValueType type) const {
  if (!follows_boxes() || !type.shape) return type;
  type.shape->rank = std::max(type.shape->rank, 1U);
  type.shape->extents[0] = kVaries;
  return type;
}

void FieldBuilder::follow_with(ValueStep step, Annotation annotation, const ValueType& result) {
  add_step(std::move(step), result);
  field_.annotation = annotation;
  is_in_line_ = is_mask_stack();
}

int FieldBuilder::own_fill() const {
  for (const int value : own_.fill.values) require_between("fill", value, 0, 255);
  return own_.fill.values.empty() ? 0 : std::ranges::max(own_.fill.values);
}

void FieldBuilder::note_padding(PaddingMode mode) {
  if (mode != PaddingMode::constant) field_.published.repeats_pixels_at = place_of("");
}

void FieldBuilder::look_at_boxes(const std::optional<std::string>& name) {
  std::optional<Published::WantedBoxes>& wanted = field_.published.wanted_boxes;
  if (wanted && wanted->field != name) refuse("boxes", "give it the same value in every op");
  wanted = {place_of(""), name};
}

void FieldBuilder::finish_following() {
  Published& published = field_.published;
  if (field_.annotation == Annotation::boxes && leader_ != nullptr) {
    published = leader_->published;
    published.wanted_boxes.reset();
  }
  const std::optional<Shape>& shape = type().shape;
  const bool may_be_pixels = type().is_tensor && (!shape || shape->rank == 2 || shape->rank == 3);
  published.has_picture |= may_be_pixels;

  const bool holds_pixels = field_.annotation == Annotation::none || is_mask_stack();
  if (!own_.follow.empty() && holds_pixels && field_.lookup.empty()) {
    set_current_op("fields." + own_.name, "follow");
    field_.fill = own_fill();
  }
}

}  // namespace stoker
