#include "data/sources/detection/annotated_source.hpp"

#include <algorithm>
#include <utility>

#include "base/system/faults.hpp"
#include "data/storage/omissions.hpp"

namespace stoker::detection {
namespace {

/// Has an item if the pipeline decodes pictures upright.
constexpr std::size_t kTurnsTable = 0;

bool needs_picture(std::string_view column) {
  return column == "image" || column == "boxes" || column == "keypoints" || column == "masks";
}

bool is_about_picture(std::string_view column) {
  return column == "image" || column == "image_id" || column == "height" || column == "width";
}

}  // namespace

Schema schema_of_objects(const OptionalColumns& optional) {
  constexpr std::int32_t kAny = Column::kVaries;
  Schema schema = {{.name = "image"}};
  const auto add = [&](const char* name, DType dtype, Shape shape = {}) {
    schema.push_back({name, Column::Kind::tensor, dtype, shape});
  };
  add("boxes", DType::float32, Shape::of({kAny, 4}));
  schema.back().has_corners = true;
  add("labels", DType::int64, Shape::of({kAny}));
  add("image_id", DType::int64);
  if (optional.has_text_ids) schema.back() = {.name = "image_id", .is_text = true};
  add("crowd", DType::int64, Shape::of({kAny}));
  if (optional.has_areas) add("area", DType::float32, Shape::of({kAny}));
  if (optional.keypoints > 0) {
    add("keypoints", DType::float32, Shape::of({kAny, optional.keypoints, 3}));
    schema.back().mirrored_points = optional.mirrored_points;
  }
  if (optional.has_masks) {
    schema.push_back(
        {"masks", Column::Kind::any_shape, DType::uint8, Shape::of({kAny, kAny, kAny})});
  }
  if (optional.has_sizes) {
    add("height", DType::int64);
    add("width", DType::int64);
  }
  return schema;
}

AnnotatedSource::AnnotatedSource(DrawnOn drawn_on, const Accept& accept, const Limits& limits)
    : Source(limits), rules_{drawn_on, std::ranges::count(accept, suspicion::kResized) > 0} {}

std::vector<std::uint8_t> AnnotatedSource::finish(IndexParts parts) const {
  parts.table(kTurnsTable) =
      IndexPart::of(std::vector<std::uint8_t>(column_use().turns_pictures ? 1 : 0));
  return parts.pack();
}

void AnnotatedSource::turn_to(const Index& /*index*/, std::int64_t sample, Place /*place*/) {
  current_ = {sample};
}

const Source::SampleType* AnnotatedSource::sample_type(std::size_t column) const {
  return column == masks_column_ ? &masks_type_ : nullptr;
}

std::string AnnotatedSource::file_of(const Index& index, std::int64_t sample) {
  return open_picture(index, sample)->path();
}

Value AnnotatedSource::open(const Index& index, std::int64_t sample, std::size_t column) {
  if (sample != current_.sample) current_ = {sample};
  const std::string_view name = index.catalog().schema[column].name;
  if (name == "image" && !places_objects_) {
    const auto file = open_picture(index, sample);
    return {file, 0, file->size()};
  }
  if (name != "image" && is_about_picture(name)) return open_fact(index, sample, column);

  const Bytes bytes = [&] {
    if (name == "image") return picture(index);
    const Objects& all = objects(index);
    if (name == "labels") return bytes_of(all.labels);
    if (name == "crowd") return bytes_of(all.crowd);
    if (name == "area") return bytes_of(all.areas);
    if (name == "boxes") return placed(index, all.boxes, all.flaw_of_boxes, current_.boxes);
    if (name == "keypoints") {
      return placed(index, all.keypoints, all.flaw_of_keypoints, current_.keypoints);
    }
    masks_column_ = column;
    return masks(index);
  }();
  return Value(bytes, current_.written);
}

void AnnotatedSource::hint(const Index& index, std::int64_t sample, std::size_t column) {
  const std::string_view name = index.catalog().schema[column].name;
  if (!is_about_picture(name)) prefetch_objects(index, sample);
  if (needs_picture(name) && std::exchange(hinted_, sample) != sample) {
    prefetch_picture(index, sample);
  }
}

const Objects& AnnotatedSource::objects(const Index& index) {
  if (!current_.objects) {
    std::int64_t written = 0;
    current_.objects = read_objects(index, current_.sample, written);
    current_.written = std::max(current_.written, written);
  }
  return *current_.objects;
}

Bytes AnnotatedSource::picture(const Index& index) {
  if (!current_.picture) {
    const auto file = open_picture(index, current_.sample);
    require_within_limit(file->size());
    current_.picture = Value(file, 0, file->size()).read(picture_);
    current_.written = std::max(current_.written, file->written(index.digests().listed));
  }
  return *current_.picture;
}

const Placement& AnnotatedSource::placement(const Index& index) {
  if (!current_.placement) {
    places_objects_ = true;
    rules_.exif = index.items<std::uint8_t>(kTurnsTable).empty() ? Exif::ignore : Exif::apply;
    current_.placement.emplace(picture(index), objects(index), rules_, decoder_, limits());
  }
  return *current_.placement;
}

template <class Item>
Bytes AnnotatedSource::placed(const Index& index, const std::vector<Item>& items,
                              const std::string& flaw, std::optional<std::vector<Item>>& result) {
  if (!flaw.empty()) throw BadData(flaw);
  if (!result) {
    std::vector<Item> moved = items;
    for (Item& item : moved) item = placement(index).place(item);
    result = std::move(moved);
  }
  return bytes_of(*result);
}

Bytes AnnotatedSource::masks(const Index& index) {
  if (current_.masks) return *current_.masks;
  const Placement& where = placement(index);
  const auto [width, height] = where.mask_size();
  const std::size_t count = objects(index).labels.size();
  const std::size_t pixels = to_size(width) * to_size(height);
  require_within_limit(pixels);
  require_within_limit(count * pixels);
  const MutableBytes out = masks_.take(count * pixels);
  std::ranges::fill(out, std::uint8_t{0});
  for (std::size_t object = 0; object < count; ++object) {
    show_life();
    draw_mask(index, object, where.view_of(&out[object * pixels]));
  }
  masks_type_ = {DType::uint8, Shape::of({static_cast<std::int32_t>(count), height, width})};
  return current_.masks.emplace(out);
}

}  // namespace stoker::detection
