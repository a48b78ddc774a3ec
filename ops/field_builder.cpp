#include "ops/field_builder.hpp"

#include <algorithm>
#include <utility>

#include "core/faults.hpp"
#include "core/json.hpp"
#include "core/text.hpp"

namespace stoker {

using Form = FieldPlan::Form;

FieldBuilder::FieldBuilder(const PipelineSpec& spec, const std::string& name, const Schema& schema,
                           std::size_t column)
    : spec_(spec) {
  field_.name = name;
  field_.column = column;
  if (schema[column].kind == Column::Kind::tensor) {
    field_.form = Form::tensor;
    field_.dtype = schema[column].dtype;
    field_.shape = schema[column].shape;
  }
}

void FieldBuilder::refuse(std::string_view key, std::string_view problem) const {
  const std::string op = fmt::format("fields.{}.ops[{}]", field_.name, ops_.size() - 1);
  stoker::refuse(fmt::format("{} ({})", key.empty() ? op : member_path(op, key), ops_.back()),
                 problem);
}

int FieldBuilder::require_pixels() const {
  if (field_.form == Form::host_bytes) refuse("", "it needs pixels: put decode_image before it");
  if (field_.form == Form::tensor) {
    refuse("", fmt::format("it needs pixels, and the column holds {}", name_of(field_.dtype)));
  }
  if (field_.dtype != DType::uint8) refuse("", "it needs uint8 pixels: put it before normalize");
  return field_.format.channels;
}

Extent FieldBuilder::extent_of(const Size& size) const {
  if (size.values.size() > 2) refuse("size", "expected one number, or a height and a width");
  for (const int side : size.values) {
    if (side >= 1 && side <= kMaxSide) continue;
    refuse("size", fmt::format("expected a length from 1 to {}, found {}", kMaxSide, side));
  }
  const Extent extent{size.values.back(), size.values.front()};
  if (std::int64_t{extent.width} * extent.height * require_pixels() > spec_.limits.sample_bytes) {
    refuse("size", fmt::format("an image {} is past limits.sample_bytes",
                               format_size(extent.width, extent.height)));
  }
  return extent;
}

void FieldBuilder::require_per_channel(std::string_view key, std::size_t given) const {
  const int channels = require_pixels();
  if (given == 1 || given == to_size(channels)) return;
  refuse(key, fmt::format("expected one value{}, found {}",
                          channels == 1 ? " for a gray image" : ", or one for each of 3 channels",
                          given));
}

void FieldBuilder::decode(int channels) {
  if (field_.form == Form::image) refuse("", "the image is already decoded");
  if (field_.form == Form::tensor) {
    refuse("", fmt::format("it needs a file, and the column holds {}", name_of(field_.dtype)));
  }
  field_.form = Form::image;
  field_.format.channels = channels;
}

void FieldBuilder::move_pixels(std::optional<Extent> result,
                               std::function<void(Geometry&, Random&)> draw) {
  const int channels = require_pixels();
  if (extent_) {  // Every image has this size here, so trying one tells about all.
    try {
      Geometry geometry;
      geometry.reset(*extent_, spec_.limits.sample_bytes / channels);
      Random random(0, 0, 0);
      draw(geometry, random);
      result = geometry.extent();
    } catch (const BadData& fault) {
      refuse("", fault.what());
    }
  }
  extent_ = result;
  const auto occurrence = static_cast<std::uint64_t>(std::ranges::count(ops_, ops_.back()) - 1);
  const auto key = Hash().add(spec_.seed).add(field_.name).add(ops_.back()).add(occurrence).value();
  field_.steps.push_back({key, std::move(draw)});
}

void FieldBuilder::convert(DType dtype, Layout layout, std::vector<std::uint32_t> lookup) {
  field_.dtype = dtype;
  field_.layout = layout;
  field_.format.element_bytes = static_cast<int>(size_of(dtype));
  field_.format.planar = layout == Layout::nchw;
  field_.lookup = std::move(lookup);
}

FieldPlan FieldBuilder::finish() {
  if (extent_) field_.shape = Shape::of({extent_->height, extent_->width, field_.format.channels});
  return std::move(field_);
}

Filter filter_of(Interpolation interpolation) {
  if (interpolation == Interpolation::nearest) return Filter::nearest;
  return interpolation == Interpolation::bicubic ? Filter::bicubic : Filter::bilinear;
}

}  // namespace stoker
