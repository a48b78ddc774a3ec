#include "data/sources/shards/tf_objects.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/system/faults.hpp"
#include "base/text/text.hpp"

namespace stoker {
namespace {

constexpr std::string_view kObjectPrefix = "image/object/";
constexpr std::string_view kTfPicture = "image/encoded";
constexpr std::string_view kTfLabels = "image/object/class/label";
constexpr std::string_view kTfCrowd = "image/object/is_crowd";
constexpr std::string_view kTfMasks = "image/object/mask";
constexpr auto kTfEdges =
    std::to_array<std::string_view>({"image/object/bbox/xmin", "image/object/bbox/ymin",
                                     "image/object/bbox/xmax", "image/object/bbox/ymax"});

/// Writers leave out the lists of a picture without objects, or give them no type.
Feature list_named(const std::vector<Feature>& features, std::string_view name,
                   Feature::Type type) {
  const Feature* const found = find_feature(features, name);
  if (found == nullptr || found->type == Feature::Type::unset) return {name, type, {}};
  if (found->type == type) return *found;
  throw BadData(
      fmt::format(R"("{}" holds another type than the detection layout has there)", name));
}

std::size_t object_count(const std::vector<Feature>& features) {
  return list_named(features, kTfEdges[0], Feature::Type::floats).count();
}

void require_one_each(const Feature& list, const std::vector<Feature>& features) {
  if (list.count() == object_count(features)) return;
  throw BadData(fmt::format(R"("{}" has {} items, and "{}" has {})", list.name, list.count(),
                            kTfEdges[0], object_count(features)));
}

std::vector<std::uint8_t> integers_named(const std::vector<Feature>& features,
                                         std::string_view name) {
  const Feature list = list_named(features, name, Feature::Type::integers);
  if (list.count() > 0 || name != kTfCrowd) require_one_each(list, features);
  std::vector<std::uint8_t> bytes(object_count(features) * sizeof(std::int64_t));
  list.copy_numbers(bytes);
  return bytes;
}

int stated_side(const std::vector<Feature>& features, std::string_view name) {
  const Feature list = list_named(features, name, Feature::Type::integers);
  std::int64_t side = 0;
  if (list.count() == 1) list.copy_numbers({reinterpret_cast<std::uint8_t*>(&side), sizeof side});
  if (side > 0 && side <= kMaxSide) return static_cast<int>(side);
  throw BadData(fmt::format(R"(it has neither a picture nor "{}")", name));
}

std::vector<std::uint8_t> strings_as_json(const Feature& list) {
  std::string json = "[";
  for (const Bytes string : list.strings()) {
    json += json.size() == 1 ? "\"" : ", \"";
    for (const char c : text_of(string)) {
      const bool is_escaped = c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' ';
      json += is_escaped ? fmt::format("\\u{:04x}", static_cast<int>(c)) : std::string(1, c);
    }
    json += '"';
  }
  json += ']';
  return {json.begin(), json.end()};
}

}  // namespace

// The added columns are the only ones of the kind `any_shape`, and the lists the only text.
void TfObjects::add_columns(Schema& schema) {
  const auto is_there = [&](std::string_view name) {
    return std::ranges::count(schema, name, &Column::name) > 0;
  };
  if (!std::ranges::all_of(kTfEdges, is_there) || !is_there(kTfPicture)) return;
  for (Column& column : schema) {
    column.is_text = column.kind == Column::Kind::bytes && column.name.starts_with(kObjectPrefix) &&
                     column.name != kTfMasks;
  }
  constexpr std::int32_t kAny = Column::kVaries;
  const auto add = [&](const char* name, std::string_view from, DType dtype, Shape shape) {
    if (!is_there(from) || is_there(name)) return;
    schema.push_back({name, Column::Kind::any_shape, dtype, shape});
    schema.back().has_corners = schema.back().name == "boxes";
  };
  add("boxes", kTfPicture, DType::float32, Shape::of({kAny, 4}));
  add("labels", kTfLabels, DType::int64, Shape::of({kAny}));
  add("crowd", kTfCrowd, DType::int64, Shape::of({kAny}));
  add("masks", kTfMasks, DType::uint8, Shape::of({kAny, kAny, kAny}));
}

std::optional<bool> TfObjects::has(const Column& column, const Feature* feature) {
  if (column.kind == Column::Kind::any_shape || column.is_text) return true;
  if (column.name == kTfMasks && feature != nullptr && feature->count() > 1) return false;
  return std::nullopt;
}

Bytes TfObjects::make(const Column& column, std::size_t number,
                      const std::vector<Feature>& features, Exif exif, const Limits& limits) {
  Made made;
  if (column.is_text) {
    made.bytes = strings_as_json(list_named(features, column.name, Feature::Type::bytes));
  } else if (column.name == "boxes") {
    made = boxes(features, exif, limits);
  } else if (column.name == "masks") {
    made = masks(features, exif, limits);
  } else {
    made.bytes = integers_named(features, column.name == "labels" ? kTfLabels : kTfCrowd);
    made.type = {DType::int64, Shape::of({static_cast<std::int32_t>(object_count(features))})};
  }
  // If two fields read the column, the first one's bytes must stay where they are.
  Made& kept = made_[number];
  if (kept.bytes != made.bytes) kept.bytes = std::move(made.bytes);
  kept.type = made.type;
  return kept.bytes;
}

const Source::SampleType* TfObjects::sample_type(std::size_t number) const {
  const auto found = made_.find(number);
  return found != made_.end() && found->second.type ? &*found->second.type : nullptr;
}

Extent TfObjects::picture_size(const std::vector<Feature>& features, Exif exif,
                               const Limits& limits) {
  const Bytes file = list_named(features, kTfPicture, Feature::Type::bytes).last_string();
  if (!file.empty()) return decoder_.codec_for(file, exif).open(file, limits);
  // Some tools export the annotations alone.
  return {stated_side(features, "image/width"), stated_side(features, "image/height")};
}

TfObjects::Made TfObjects::boxes(const std::vector<Feature>& features, Exif exif,
                                 const Limits& limits) {
  const std::size_t count = object_count(features);
  const Extent size = count > 0 ? picture_size(features, exif, limits) : Extent();
  std::vector<float> all(4 * count);
  std::vector<float> edges(count);
  for (std::size_t side = 0; side < kTfEdges.size(); ++side) {
    const Feature list = list_named(features, kTfEdges[side], Feature::Type::floats);
    require_one_each(list, features);
    list.copy_numbers({reinterpret_cast<std::uint8_t*>(edges.data()), count * sizeof(float)});
    for (std::size_t at = 0; at < count; ++at) {
      if (edges[at] > 2) {
        throw BadData(fmt::format(R"("{}" has {}, which is not a fraction of the picture's size)",
                                  list.name, edges[at]));
      }
      all[(4 * at) + side] =
          edges[at] * static_cast<float>(side % 2 == 0 ? size.width : size.height);
    }
  }
  const Bytes bytes = bytes_of(all);
  return {{bytes.begin(), bytes.end()},
          Source::SampleType{DType::float32, Shape::of({static_cast<std::int32_t>(count), 4})}};
}

TfObjects::Made TfObjects::masks(const std::vector<Feature>& features, Exif exif,
                                 const Limits& limits) {
  const Feature list = list_named(features, kTfMasks, Feature::Type::bytes);
  require_one_each(list, features);
  const Extent size = picture_size(features, exif, limits);
  const std::size_t pixels = to_size(size.width) * to_size(size.height);
  if (std::cmp_greater(list.count(), to_size(limits.sample_bytes) / pixels)) {
    throw BadData(fmt::format("its masks have more bytes than limits.sample_bytes ({})",
                              limits.sample_bytes));
  }
  std::vector<std::uint8_t> all(list.count() * pixels);
  for (std::size_t at = 0; const Bytes file : list.strings()) {
    ImageCodec& codec = decoder_.codec_for(file);
    const Extent own = codec.open(file, limits);
    if (own.width != size.width || own.height != size.height) {
      throw BadData(fmt::format("mask {} is {}, and the picture is {}", at,
                                format_size(own.width, own.height),
                                format_size(size.width, size.height)));
    }
    const ImageView mask{&all[at++ * pixels], Rect::whole(size), 1};
    codec.unchanged_type().bytes() == 1 ? codec.decode_unchanged(mask) : codec.decode(mask);
  }
  for (std::uint8_t& value : all) value = value > 0 ? 1 : 0;
  const auto count = static_cast<std::int32_t>(list.count());
  return {std::move(all),
          Source::SampleType{DType::uint8, Shape::of({count, size.height, size.width})}};
}

}  // namespace stoker
