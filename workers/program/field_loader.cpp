#include "workers/program/field_loader.hpp"

#include <algorithm>
#include <cstring>

namespace stoker {

using Kind = Record::Kind;

FieldLoader::FieldLoader(const FieldPlan& field, LazyValue& column, WorkerContext context)
    : last_(&column) {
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
  for (const OwnedValue& value : chain_) {
    auto* const image = dynamic_cast<ImageValue*>(value.get());
    if (image != nullptr && (image->steps().leads || leading_ == nullptr)) leading_ = image;
    if (image != nullptr && image->steps().follows) following_ = image;
  }
}

void FieldLoader::follow(const FieldLoader& leader) {
  if (follows()) following_->follow(*leader.leading_);
}

void FieldLoader::open(Handoff handoff, Place place) {
  for (const OwnedValue& value : chain_) value->open(place);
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
