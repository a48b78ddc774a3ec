#include "workers/program/field_loader.hpp"

#include <algorithm>
#include <cstring>
#include <functional>

#include "pipeline/plan/padded_picture.hpp"

namespace stoker {
namespace {

/// Whether an op has resized a picture, wherever it has put the channels.
bool changes_sides(Shape before, Shape after) {
  if (before.rank < 2) return false;
  for (Shape* const shape : {&before, &after}) {
    std::ranges::sort(std::span(shape->extents).first(shape->rank), std::greater());
  }
  return after.rank < 2 || before.extents[0] != after.extents[0] ||
         before.extents[1] != after.extents[1];
}

/// The size of an array that no image op has seen. It is empty unless that can be pixels.
Extent size_of_array(const TensorType& type) {
  const Shape& shape = type.shape;
  const bool is_pixels =
      shape.rank == 2 || (shape.rank == 3 && shape.extents[2] <= ImageSteps::kMostChannels);
  return is_pixels ? Extent{shape.extents[1], shape.extents[0]} : Extent{};
}

}  // namespace

using Kind = Record::Kind;

FieldLoader::FieldLoader(const FieldPlan& field, LazyValue& column, WorkerContext context)
    : field_(field),
      column_(column),
      published_(field.leader ? nullptr : context.published),
      last_(&column) {
  const auto add = [&](const auto& step) {
    last_ = chain_.emplace_back(make_value(step, *last_, context)).get();
  };
  for (const ValueStep& step : field.steps) std::visit(add, step);
  if (field.sequence) add(*field.sequence);
  if (field.image) {
    auto image = std::make_unique<ImageValue>(*field.image, &field, *last_, context);
    before_image_ = last_;
    last_ = image_ = image.get();
    chain_.push_back(std::move(image));
  }
  for (std::size_t at = 0; at < field.steps.size(); ++at) {
    const auto* const boxes = std::get_if<BoxStep>(&field.steps[at]);
    if (boxes != nullptr && boxes->guides) guide_steps_ = at;
  }
}

void FieldLoader::open_guide(Place place) {
  for (const OwnedValue& value : std::span(chain_).first(guide_steps_)) value->open(place);
}

// The image steps add to the transform as they are opened.
void FieldLoader::open_and_publish(Place place) {
  Transform& transform = published_->transform;
  transform.original = {};
  transform.motions.clear();
  published_->is_resized_by_user = false;
  published_->file = {};
  const LazyValue* input = &column_;
  for (std::size_t at = 0; at < chain_.size(); ++at) {
    chain_[at]->open(place);
    if (at < field_.steps.size() && std::holds_alternative<UserStep>(field_.steps[at])) {
      published_->is_resized_by_user |=
          changes_sides(input->type().shape, chain_[at]->type().shape);
    }
    input = chain_[at].get();
  }
  if (transform.original.width == 0) transform.original = size_of_array(last_->type());
}

void FieldLoader::open(Handoff handoff, Place place) {
  if (published_ != nullptr) {
    open_and_publish(place);
  } else {
    for (const OwnedValue& value : std::span(chain_).subspan(guide_steps_)) value->open(place);
  }
  if (field_.pad_image) require_paddable(field_, last_->type());
  if (image_ == nullptr) return;
  const bool only_cheap = handoff == Handoff::packed_if_cheap;
  packing_ = only_cheap || handoff == Handoff::packed ? image_->open_packing() : std::nullopt;
  if (only_cheap && packing_ && is_costly(packing_->decoder)) packing_.reset();
  window_bytes_ = handoff == Handoff::finished ? std::nullopt : image_->window_bytes();
}

Kind FieldLoader::kind_at(Handoff handoff) const {
  if (handoff == Handoff::packed && packing_) return Kind::packed;
  return handoff != Handoff::finished && window_bytes_ ? Kind::decoded : Kind::finished;
}

std::size_t FieldLoader::bytes(Handoff handoff) const {
  if (handoff == Handoff::packed && packing_) return packing_->bytes;
  return handoff != Handoff::finished && window_bytes_ ? *window_bytes_ : last_->size();
}

void FieldLoader::describe(Handoff handoff, Record& record) const {
  record.kind = kind_at(handoff);
  record.decoder = record.kind == Kind::packed ? packing_->decoder : DeviceDecoder{};
  record.dtype = last_->type().dtype;
  record.shape = last_->type().shape;
  record.total = bytes(handoff);
  if (record.kind == Kind::finished) return;
  const StepsLeft left =
      record.kind == Kind::packed ? image_->steps_after_packing() : image_->steps_after_window();
  static_assert(sizeof left <= sizeof record.steps_left);
  std::memcpy(record.steps_left.data(), &left, sizeof left);
}

bool FieldLoader::write(Handoff handoff, MutableBytes out) {
  const Kind kind = kind_at(handoff);
  if (kind == Kind::packed) return image_->write_packed(out);
  if (kind == Kind::decoded) {
    image_->write_window(out);
  } else {
    last_->write(out);
  }
  return true;
}

std::string FieldLoader::inspect() {
  // Moving pixels would show nothing that decoding them does not.
  (image_ == nullptr ? last_ : before_image_)->bytes();
  std::string damage;
  for (const OwnedValue& value : chain_) damage = std::max(damage, value->inspect());
  return damage;
}

}  // namespace stoker
