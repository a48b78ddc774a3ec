// The part of FieldBuilder that image ops use.

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "pipeline/plan/field_builder.hpp"
#include "pipeline/plan/frame.hpp"

namespace stoker {
namespace {

/// The pixels of an image, up to `most`, which is also the answer if its size is not known.
std::int64_t pixels_up_to(std::optional<Extent> size, std::int64_t most) {
  return size ? std::min(std::int64_t{size->width} * size->height, most) : most;
}

}  // namespace

void FieldBuilder::decode(const DecodeImage& op) {
  require_bytes("a file");
  ImageSteps& steps = field_.image.emplace(ImageSteps{op});
  field_.type.is_tensor = true;
  field_.published.gives_size = true;
  if (op.mode != ImageMode::unchanged) {
    steps.channels = op.mode == ImageMode::gray ? 1 : 3;
    field_.type.dtype = DType::uint8;
  }
  set_image_shape(std::nullopt);
}

ImageSteps& FieldBuilder::image() {
  field_.published.has_picture = true;
  if (field_.image) return *field_.image;
  if (field_.annotation != Annotation::none) {
    refuse("", "it needs a picture, and the field has a row for each object in one");
  }
  if (!type().is_tensor) refuse("", "it needs pixels: put decode_image before it");
  ImageSteps steps;
  if (const std::optional<Shape>& shape = type().shape) {
    const int channels = shape->rank == 2 ? 1 : shape->extents[2];
    if (shape->rank < 2 || shape->rank > 3 || channels > ImageSteps::kMostChannels) {
      refuse("", fmt::format("it needs pixels, as [height, width] or [height, width, 1 to 4 "
                             "channels], and the value is {}",
                             to_string(type())));
    }
    if (channels != kVaries) steps.channels = channels;
  }
  ImageSteps& begun = field_.image.emplace(std::move(steps));
  set_image_shape(extent());
  return begun;
}

std::optional<Extent> FieldBuilder::extent() const {
  const std::optional<Shape>& shape = type().shape;
  if (!shape || shape->extents[0] == kVaries || shape->extents[1] == kVaries) return std::nullopt;
  return Extent{shape->extents[1], shape->extents[0]};
}

void FieldBuilder::set_image_shape(std::optional<Extent> extent) {
  const auto [width, height] = extent.value_or(Extent{kVaries, kVaries});
  field_.type.shape = Shape::of({height, width, image().channels.value_or(kVaries)});
}

std::int64_t FieldBuilder::max_pixels() {
  const auto element = static_cast<int>(size_of(type().dtype.value_or(DType::uint8)));
  return spec_.limits.sample_bytes / image().channels.value_or(1) / element;
}

Extent FieldBuilder::extent_of(const Size& size) {
  if (size.values.size() > 2) refuse("size", "expected one number, or a height and a width");
  for (const int side : size.values) {
    if (side >= 1 && side <= kMaxSide) continue;
    refuse("size", fmt::format("expected a length from 1 to {}, found {}", kMaxSide, side));
  }
  const Extent extent{size.values.back(), size.values.front()};
  if (std::int64_t{extent.width} * extent.height > max_pixels()) {
    refuse("size", fmt::format("an image {} is past limits.sample_bytes",
                               format_size(extent.width, extent.height)));
  }
  return extent;
}

std::uint32_t FieldBuilder::fill_of(const OneOrMore<int>& fill) {
  std::uint32_t colour = 0;
  unsigned shift = 0;
  for (const int value : per_channel("fill", fill)) {
    require_between("fill", value, 0, 255);
    colour |= static_cast<std::uint32_t>(value) << shift;
    shift += 8;
  }
  return colour;
}

ResampleFilter FieldBuilder::filter_of(Interpolation interpolation) {
  ImageSteps& steps = image();
  const bool is_mask = !own_.follow.empty() && own_.interpolation == Interpolation::nearest;
  has_filter_ = true;
  if (is_mask || interpolation == Interpolation::nearest) return ResampleFilter::nearest;
  if (interpolation == Interpolation::random) {
    refuse("interpolation", R"("random" is only for random_resized_crop and timm_rand_augment)");
  }
  if (steps.decode && steps.decode->mode == ImageMode::unchanged) {
    refuse("interpolation",
           R"(the mode "unchanged" may give palette indices or classes, which must not be )"
           R"(blended: set it to "nearest", or decode as "rgb" or "gray")");
  }
  if (!can_blend(type().dtype.value_or(DType::uint8), steps.channels.value_or(1))) {
    refuse("interpolation",
           fmt::format(R"(only uint8 pixels of 1 or 3 channels are blended, and the value is {}: )"
                       R"(set it to "nearest")",
                       to_string(type())));
  }
  steps.blends = true;
  if (interpolation == Interpolation::lanczos) return ResampleFilter::lanczos;
  return interpolation == Interpolation::bicubic ? ResampleFilter::bicubic
                                                 : ResampleFilter::bilinear;
}

FilterChoice FieldBuilder::filters_of(Interpolation interpolation) {
  const bool is_random = interpolation == Interpolation::random;
  return {filter_of(is_random ? Interpolation::bilinear : interpolation),
          filter_of(is_random ? Interpolation::bicubic : interpolation)};
}

Margins FieldBuilder::margins_of(const OneOrMore<int>& padding) const {
  const std::vector<int>& given = padding.values;
  if (given.size() == 3 || given.size() > 4) refuse("padding", "expected 1, 2 or 4 numbers");
  for (const int side : given) {
    if (side >= 0 && side <= kMaxSide) continue;
    refuse("padding", fmt::format("expected 0 to {}, found {}", kMaxSide, side));
  }
  const auto side = [&](std::size_t i) { return given[i % given.size()]; };
  return {side(0), side(1), side(2), side(3)};
}

Effect FieldBuilder::warp_of(Interpolation interpolation, const OneOrMore<int>& fill) {
  require_colors();
  const ResampleFilter filter = filter_of(interpolation);
  if (filter == ResampleFilter::lanczos) {
    refuse("interpolation", R"("lanczos" only resizes, as in Pillow; use "bicubic")");
  }
  return {.form = Effect::Form::warp,
          .values = {fill_of(fill)},
          .filter = filter,
          .matrix = {1, 0, 0, 0, 1, 0}};
}

Encoding FieldBuilder::float_encoding_of(DType dtype) const {
  const Encoding encoding = encoding_of(dtype);
  if (encoding != Encoding::bytes) return encoding;
  refuse("dtype",
         fmt::format(R"(expected "float32", "float16" or "bfloat16", found "{}")", name_of(dtype)));
}

std::size_t FieldBuilder::require_per_channel(std::string_view key, std::size_t given) {
  std::optional<int>& channels = image().channels;
  if (!channels && given > 1 && given <= ImageSteps::kMostChannels) {
    channels = static_cast<int>(given);
    set_image_shape(extent());
  }
  const std::size_t most = to_size(channels.value_or(ImageSteps::kMostChannels));
  if (given == 1 || given == most) return most;
  refuse(key, fmt::format("expected one value{}, found {}",
                          most == 1 ? " for a gray image"
                                    : fmt::format(", or one for each of {} channels", most),
                          given));
}

bool FieldBuilder::stages() const {
  return std::ranges::any_of(own_.ops, [](const OpSpec& op) { return traits_of(op).stages; });
}

// In a field that stages, effects before any move become early effects. Others end the image steps.
ImageSteps& FieldBuilder::image_to_move() {
  if (!has_effects()) return image();
  ImageSteps& steps = image();
  if (steps.geometry.empty() && !steps.follows && stages()) {
    steps.early_effects = std::exchange(steps.effects, {});
    steps.most_early_effects = std::exchange(steps.most_effects, 0);
    steps.most_early_pixels = pixels_up_to(extent(), kMostPixelsLeft);
    return steps;
  }
  end_image();
  return image();
}

void FieldBuilder::move_pixels(std::optional<Extent> result,
                               std::function<void(Geometry&, Random&)> draw) {
  image_to_move();
  // All images have one size, so a trial draw finds the errors now.
  if (const auto size = extent()) {
    try {
      Geometry geometry;
      geometry.reset(*size, max_pixels());
      Random random(0, 0, 0);
      draw(geometry, random);
      result = geometry.extent();
    } catch (const BadData& fault) {
      refuse("", fault.what());
    }
  }
  add_move(result, std::move(draw));
}

void FieldBuilder::move_pixels_to_drawn_size(std::function<void(Geometry&, Random&)> draw) {
  add_move(std::nullopt, std::move(draw));
}

void FieldBuilder::add_move(std::optional<Extent> result,
                            std::function<void(Geometry&, Random&)> draw) {
  ImageSteps& steps = image_to_move();
  if (has_filter_ && !std::exchange(has_resized_, true) && pads_or_mirrors_ && stages()) {
    steps.most_frame_pixels = pixels_up_to(extent(), kMostFramePixels);
    field_.published.most_frame_pixels = steps.most_frame_pixels;
  }
  pads_or_mirrors_ |= !only_crops_;
  set_image_shape(result);
  note_move();
  steps.geometry.push_back({key(), std::move(draw)});
}

void FieldBuilder::note_move() {
  // Without the trait, a mask could have the op as its own, and get out of line with its image.
  if (traits_of(own_.ops[at_]).moves == OpTraits::Moves::nothing) {
    throw std::logic_error(place_of("") + " moves pixels, so its OpKind must set traits.moves");
  }
  if (!std::exchange(has_moved_, true)) image().leads = true;
  is_in_line_ = false;
  field_.published.gives_size = true;
  field_.published.size = extent();
}

void FieldBuilder::require_colors() {
  const ImageSteps& steps = image();
  if (steps.decode && steps.decode->mode == ImageMode::unchanged) {
    refuse("",
           R"(the mode "unchanged" may give palette indices or classes, which are not colours: )"
           R"(decode as "rgb" or "gray")");
  }
  const DType pixels = field_.lookup.empty() ? type().dtype.value_or(DType::uint8) : DType::uint8;
  if (!can_blend(pixels, steps.channels.value_or(1))) {
    refuse("", fmt::format("it needs uint8 pixels of 1 or 3 channels, and the value is {}",
                           to_string(type())));
  }
}

void FieldBuilder::add_effects(double p, int most,
                               std::function<void(Extent, Random&, Effects&)> draw,
                               std::optional<Direction> mirrors) {
  require_colors();
  require_between("p", p, 0, 1);
  const bool warps = traits_of(own_.ops[at_]).moves == OpTraits::Moves::warp;
  if (warps || mirrors) note_move();
  field_.published.warps |= warps;
  image().effects.push_back({key(), p, std::move(draw), warps || mirrors.has_value(), mirrors});
  image().most_effects += to_size(most);
}

void FieldBuilder::convert(DType dtype, Layout layout, std::vector<std::uint32_t> lookup) {
  if (type().dtype.value_or(DType::uint8) != DType::uint8) {
    refuse("", fmt::format("it needs uint8 pixels, and the value is {}", to_string(type())));
  }
  field_.type.dtype = dtype;
  field_.layout = layout;
  field_.format.element_bytes = static_cast<int>(size_of(dtype));
  field_.format.planar = layout == Layout::nchw;
  field_.lookup = std::move(lookup);
}

}  // namespace stoker
