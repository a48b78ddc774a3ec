#include "workers/program/values/image.hpp"

#include <fmt/core.h>

#include <cstring>

#include "base/system/faults.hpp"
#include "data/codecs/image/strict.hpp"
#include "pipeline/pixels/host_effects.hpp"

namespace stoker {
namespace {

/// Where a rectangle of the input lies in the output of a pass that only crops.
Rect renumbered(Rect rect, const Pass& crop) {
  return {{rect.x.begin - crop.x.origin, rect.x.end - crop.x.origin},
          {rect.y.begin - crop.y.origin, rect.y.end - crop.y.origin}};
}

std::size_t area(Rect rect) { return to_size(rect.x.size()) * to_size(rect.y.size()); }

}  // namespace

ImageValue::ImageValue(const ImageSteps& steps, const FieldPlan* field, LazyValue& input,
                       WorkerContext context)
    : LazyValue(context),
      steps_(steps),
      field_(field),
      input_(input),
      leader_(context.leader),
      published_(context.leader == nullptr ? context.published : nullptr) {
  geometry_.publish_to(published_);
}

void ImageValue::begin(Place place) {
  extent_ = steps_.decode ? open_file(*steps_.decode, steps_.decode->strict) : open_array();
  pixel_bytes_ = pixel_.bytes();
  require_suitable_pixels();
  place_ = place;
  if (const Extent* const shape = batch_shape()) geometry_.set_batch_shape(*shape);
  draw_and_publish();
  const bool has_early_effects = !steps_.early_effects.empty();
  if ((has_early_effects && area(Rect::whole(extent_)) > kMostEffectPixels) ||
      (!steps_.effects.empty() && area(Rect::whole(geometry_.extent())) > kMostEffectPixels)) {
    throw BadData(
        fmt::format("colour ops take at most {} pixels; resize first", kMostEffectPixels));
  }
  const std::vector<Pass>& passes = geometry_.passes();
  set_type({converts() ? field_->type.dtype.value_or(pixel_.dtype) : pixel_.dtype,
            Shape::of({passes.back().y.out, passes.back().x.out, pixel_.channels})});
  needed_.resize(passes.size() + 1);
  needed_.back() = output_of(passes.back());
  for (std::size_t i = passes.size(); i-- > 0;) needed_[i] = input_of(passes[i], needed_[i + 1]);
  window_ = needed_[0].empty() ? Rect::whole({1, 1}) : needed_[0];
  sent_ = window_;
  if (has_early_effects) window_ = Rect::whole(extent_);
  decoded_ = widen(window_);
  if (!has_early_effects || leaves_early_effects()) sent_ = decoded_;
}

void ImageValue::draw_and_publish() {
  Transform* const transform = published_ == nullptr ? nullptr : &published_->transform;
  if (transform != nullptr) {
    if (steps_.leads || transform->original.width == 0) transform->original = extent_;
    publish_effects(steps_.early_effects, place_, *transform);
  }
  draw(steps_, limits().sample_bytes / pixel_bytes_, extent_, place_, geometry_, leader_);
  if (transform != nullptr) publish_effects(steps_.effects, place_, *transform);
}

Extent ImageValue::open_file(const DecodeImage& op, bool minds_damage) {
  const Bytes file = input_.bytes();
  meter().enter(Meter::kDecode);
  if (!decoder_) decoder_.emplace();
  codec_ = &decoder_->codec_for(file, op.exif ? Exif::apply : Exif::ignore, minds_damage);
  const Extent extent = codec_->open(file, limits());
  if (op.strict) require_same_as_pillow(file);
  if (published_ != nullptr) {
    published_->file = file;
    published_->applies_orientation = op.exif;
  }
  pixel_ = op.mode == ImageMode::unchanged ? codec_->unchanged_type()
                                           : PixelType{op.mode == ImageMode::gray ? 1 : 3};
  return extent;
}

Extent ImageValue::open_array() {
  const Shape& shape = input_.type().shape;
  pixel_ = {shape.rank == 2 ? 1 : shape.extents[2], input_.type().dtype};
  if (shape.rank < 2 || shape.rank > 3 || input_.size() == 0 ||
      pixel_.channels > ImageSteps::kMostChannels) {
    throw BadData(fmt::format(
        "image ops need [height, width] or [height, width, 1 to 4 channels], and it is {}",
        to_string(input_.type())));
  }
  return {shape.extents[1], shape.extents[0]};
}

void ImageValue::require_suitable_pixels() const {
  const auto refuse = [&](std::string_view need) {
    throw BadData(
        fmt::format("its pixels are {}, and {}",
                    to_string(TensorType{
                        pixel_.dtype, Shape::of({extent_.height, extent_.width, pixel_.channels})}),
                    need));
  };
  if (steps_.channels && *steps_.channels != pixel_.channels) {
    refuse(fmt::format("the ops have values for {} channels", *steps_.channels));
  }
  const bool has_effects = !steps_.effects.empty() || !steps_.early_effects.empty();
  if (has_effects && !can_blend(pixel_.dtype, pixel_.channels)) {
    refuse("colour ops and erasing need uint8 of 1 or 3 channels");
  }
  if (steps_.blends && !can_blend(pixel_.dtype, pixel_.channels)) {
    refuse(R"(only uint8 of 1 or 3 channels is blended; set interpolation to "nearest")");
  }
  if (converts() && pixel_.dtype != DType::uint8) refuse("normalize needs uint8");
}

Rect ImageValue::widen(Rect window) const {
  if (codec_ != nullptr) return codec_->widen(window);
  // A whole array is read in place. Copying a window out of it pays only if that is under half.
  const Rect whole = Rect::whole(extent_);
  return 2 * area(window) >= area(whole) ? whole : window;
}

ImageView ImageValue::image_in(Buffer& buffer, Rect rect) const {
  return {buffer.take(area(rect) * to_size(pixel_bytes_)).data(), rect, pixel_bytes_};
}

void ImageValue::decode(const ImageView& out) {
  if (steps_.decode) {
    meter().enter(Meter::kDecode);
    if (steps_.decode->mode == ImageMode::unchanged) {
      codec_->decode_unchanged(out);
    } else {
      codec_->decode(out);
    }
    if (const std::string damage = steps_.decode->strict ? codec_->damage() : ""; !damage.empty()) {
      throw BadData("strict is set, and the file is damaged: " + damage);
    }
  } else if (out.bytes() == input_.size()) {
    input_.write({out.data, out.bytes()});
  } else {
    const Bytes in = input_.bytes();
    for (int y = out.rect.y.begin; y < out.rect.y.end; ++y) {
      const std::size_t first = (to_size(y) * to_size(extent_.width)) + to_size(out.rect.x.begin);
      std::memcpy(out.at(out.rect.x.begin, y), &in[first * to_size(pixel_bytes_)], out.pitch());
    }
  }
}

void ImageValue::make(MutableBytes out) {
  ImageView image = image_in(images_[0], decoded_);
  decode(image);
  meter().enter(Meter::kTransform);
  run_early_effects(image);
  const std::vector<Pass>& passes = geometry_.passes();
  const bool has_effects = !steps_.effects.empty();
  std::size_t holder = 0;
  for (std::size_t i = 0; i < passes.size(); ++i) {
    const bool last = i + 1 == passes.size();
    if (needed_[i + 1].empty()) continue;  // A later pass shows only its fill.
    if (!last && only_crops(passes[i])) {
      image.rect = renumbered(image.rect, passes[i]);
      continue;
    }
    holder = 1 - holder;
    const ImageView next = last && !converts() && !has_effects
                               ? ImageView{out.data(), needed_[i + 1], pixel_bytes_}
                               : image_in(images_[holder], needed_[i + 1]);
    host_pass_.run(passes[i], pixel_.dtype, image, next);
    image = next;
  }
  if (has_effects) {
    run_effects(image, out);
  } else if (converts()) {
    convert_pixels(image, field_->format, field_->lookup, out.data());
  }
}

void ImageValue::run_early_effects(const ImageView& image) {
  effects_.clear();
  draw_effects(steps_.early_effects, extent_, place_, effects_);
  if (effects_.empty()) return;
  meter().enter(Meter::kTransform);
  std::uint8_t* const canvas = canvas_.take(canvas_bytes(image.bytes(), steps_.blurs)).data();
  apply_effects(effects_, image, canvas, {}, {}, image.data);
}

void ImageValue::run_effects(const ImageView& image, MutableBytes out) {
  effects_.clear();
  draw_effects(steps_.effects, geometry_.extent(), place_, effects_);
  std::uint8_t* const canvas = canvas_.take(canvas_bytes(image.bytes(), steps_.blurs)).data();
  if (converts()) {
    apply_effects(effects_, image, canvas, field_->format, field_->lookup, out.data());
  } else {
    apply_effects(effects_, image, canvas, {}, {}, out.data());
  }
}

std::string ImageValue::inspect() {
  if (!steps_.decode) return {};
  open_file(*steps_.decode, /*minds_damage=*/true);
  decode(image_in(images_[0], widen(Rect::whole(extent_))));
  return codec_->damage();
}

std::optional<Frame> ImageValue::frame() const {
  const std::vector<Pass>& passes = geometry_.passes();
  if (passes.size() != 2 || only_crops(passes[0]) || !may_leave_frame(steps_, needed_[1])) {
    return std::nullopt;
  }
  return Frame::of(passes[0]);
}

bool ImageValue::may_leave_with(Rect held) const {
  const std::vector<Pass>& passes = geometry_.passes();
  return pixel_.channels == field_->format.channels && can_blend(pixel_.dtype, pixel_.channels) &&
         (std::all_of(passes.begin(), passes.end() - 1, only_crops) || frame()) &&
         may_leave(passes.back(), area(held) * to_size(pixel_bytes_)) &&
         may_leave_effects(steps_, geometry_.extent());
}

StepsLeft ImageValue::steps_left(Rect held) const {
  const std::vector<Pass>& passes = geometry_.passes();
  const std::optional<Frame> first = frame();
  for (std::size_t i = 0; !first && i + 1 < passes.size(); ++i) held = renumbered(held, passes[i]);
  return {passes.back(), held, first.value_or(Frame{}), leaves_early_effects() ? 1U : 0U};
}

void ImageValue::write_window(MutableBytes out) {
  const ImageView sent{out.data(), sent_, pixel_bytes_};
  const bool sends_all = area(sent_) == area(decoded_);
  const ImageView image = sends_all ? sent : image_in(images_[0], decoded_);
  decode(image);
  if (!leaves_early_effects()) run_early_effects(image);
  for (int y = sent_.y.begin; !sends_all && y < sent_.y.end; ++y) {
    std::memcpy(sent.at(sent_.x.begin, y), image.at(sent_.x.begin, y), sent.pitch());
  }
}

std::optional<std::size_t> ImageValue::window_bytes() const {
  if (!may_leave_with(sent_)) return std::nullopt;
  return area(sent_) * to_size(pixel_bytes_);
}

std::optional<Packing> ImageValue::open_packing() {
  if (codec_ == nullptr || !steps_.decode || !may_leave_with(window_)) return std::nullopt;
  if (!steps_.early_effects.empty() && !leaves_early_effects()) return std::nullopt;
  return codec_->open_packing({.window = window_,
                               .strict = steps_.decode->strict,
                               .unchanged = steps_.decode->mode == ImageMode::unchanged});
}

bool ImageValue::write_packed(MutableBytes out) {
  meter().enter(Meter::kDecode);
  return codec_->pack(out);
}

OwnedValue make_value(const ImageSteps& step, LazyValue& input, WorkerContext context) {
  return std::make_unique<ImageValue>(step, nullptr, input, context);
}

}  // namespace stoker
