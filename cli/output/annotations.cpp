#include "cli/output/annotations.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>
#include <numeric>
#include <optional>
#include <span>
#include <utility>

#include "base/text/characters.hpp"
#include "cli/output/drawing.hpp"
#include "cli/output/dump.hpp"
#include "stoker/detection.hpp"

namespace stoker::cli {
namespace {

using FieldSpecs = nlohmann::ordered_json;

constexpr TileSides kAnnotatedSides{.largest = 512, .enlarged = 400};

/// Null if the field does not have it.
const FieldSpecs* op_in(const FieldSpecs& field, std::string_view name) {
  for (const FieldSpecs& op : field.at("ops")) {
    if (op.at("op").get<std::string>() == name) return &op;
  }
  return nullptr;
}

std::string leader_of(const FieldSpecs& fields, const std::string& name) {
  return fields.at(name).value("follow", "");
}

/// The picture that a field of objects belongs to.
std::string picture_of(const FieldSpecs& fields, std::string name) {
  while (holds_objects(fields, name)) name = leader_of(fields, name);
  return name;
}

/// The font has only ASCII, so the number stands in for any other name.
std::string caption_of(std::int64_t label, const std::vector<std::string>& classes) {
  if (label < 0 || label >= std::ssize(classes)) return std::to_string(label);
  const std::string& name = classes[static_cast<std::size_t>(label)];
  return is_ascii(name) ? name : std::to_string(label);
}

/// Where each row's objects lie in a tensor, whether that is stacked, padded or joined.
class ObjectRows {
 public:
  ObjectRows(const Batch& batch, const std::string& name)
      : shapes_(batch.row_shapes(name)),
        rank_(shapes_.size() / static_cast<std::size_t>(batch.size())) {
    const std::vector<std::int64_t>& shape = batch[name].shape();
    is_joined_ = shape.size() == rank_;
    if (rank_ == 0) return;
    const auto own = std::span(shape).last(rank_);
    padded_count_ = static_cast<std::size_t>(own.front());
    last_axis_ = static_cast<std::size_t>(own.back());
    object_size_ = static_cast<std::size_t>(
        std::accumulate(own.begin() + 1, own.end(), std::int64_t{1}, std::multiplies()));
  }

  [[nodiscard]] std::size_t rank() const { return rank_; }
  [[nodiscard]] std::size_t last_axis() const { return last_axis_; }

  [[nodiscard]] std::size_t extent(std::size_t row, std::size_t axis) const {
    return axis < rank_ ? static_cast<std::size_t>(shapes_[(row * rank_) + axis]) : 0;
  }

  /// The elements of each of a row's objects, among those of the whole tensor.
  template <class T>
  [[nodiscard]] std::vector<std::span<const T>> objects(const std::vector<T>& all,
                                                        std::size_t row) const {
    std::size_t first = is_joined_ ? 0 : row * padded_count_;
    for (std::size_t earlier = 0; is_joined_ && earlier < row; ++earlier)
      first += extent(earlier, 0);
    std::vector<std::span<const T>> found;
    found.reserve(extent(row, 0));
    for (std::size_t at = 0; at < extent(row, 0); ++at) {
      found.push_back(std::span(all).subspan((first + at) * object_size_, object_size_));
    }
    return found;
  }

 private:
  std::vector<std::int64_t> shapes_;
  std::size_t rank_;
  bool is_joined_ = false;
  std::size_t padded_count_ = 0;
  std::size_t object_size_ = 0;
  std::size_t last_axis_ = 0;
};

class Annotator {
 public:
  Annotator(const std::vector<Picture>& pictures, const Batch& batch, const FieldSpecs& fields)
      : pictures_(pictures), batch_(batch), fields_(fields) {
    for (const Picture& picture : pictures) tiles.push_back(as_tile(picture, kAnnotatedSides));
  }

  void draw_masks(const std::string& name) {
    const ObjectRows rows(batch_, name);
    if (rows.rank() != 3 || batch_[name].dtype() != DType::uint8) return;
    const std::vector<std::byte> all = batch_.to_host(name);
    for (std::size_t row = 0; row < tiles.size(); ++row) {
      for (std::int64_t number = 0; const auto mask : rows.objects(all, row)) {
        tint(tiles[row], paint_for(number++), [&](std::size_t x, std::size_t y) {
          const std::size_t across = ((2 * x) + 1) * rows.extent(row, 2) / (2 * tiles[row].width());
          const std::size_t down = ((2 * y) + 1) * rows.extent(row, 1) / (2 * tiles[row].height());
          return mask[(down * rows.last_axis()) + across] != std::byte{0};
        });
      }
    }
  }

  void draw_boxes(const std::string& name, const FieldSpecs& op,
                  const std::vector<std::string>& classes) {
    const ObjectRows rows(batch_, name);
    if (rows.rank() != 2 || rows.last_axis() != 4) return;  // A user's op has reshaped them.
    const std::vector<float> all = floats_of(batch_, name);
    const std::optional<std::string> labelled = labels_of(name);
    const std::vector<float> all_labels =
        labelled ? floats_of(batch_, *labelled) : std::vector<float>();
    for (std::size_t row = 0; row < tiles.size(); ++row) {
      std::vector<std::span<const float>> labels;
      if (labelled) labels = ObjectRows(batch_, *labelled).objects(all_labels, row);
      for (std::size_t at = 0; const auto box : rows.objects(all, row)) {
        const Area area = area_of(box, op, row);
        const bool has_label = at < labels.size();
        const std::int64_t label = has_label ? std::llround(labels[at++].front()) : 0;
        frame(tiles[row], area, paint_for(label));
        if (!has_label) continue;
        caption(tiles[row], area, caption_of(label, classes), paint_for(label));
      }
    }
  }

  /// A point's colour is that of its place in the object, so an exchange of left and right shows.
  void draw_keypoints(const std::string& name) {
    const ObjectRows rows(batch_, name);
    const std::vector<float> all = floats_of(batch_, name);
    const std::size_t numbers = rows.last_axis();
    for (std::size_t row = 0; row < tiles.size() && numbers >= 2; ++row) {
      std::int64_t place = 0;
      for (std::span<const float> points : rows.objects(all, row)) {
        if (rows.rank() > 2) place = 0;
        for (; points.size() >= numbers; points = points.subspan(numbers), ++place) {
          if (numbers > 2 && points[2] == 0) continue;
          dot(tiles[row], on_tile(points[0], row, 0), on_tile(points[1], row, 1), paint_for(place));
        }
      }
    }
  }

  std::vector<Picture> tiles;

 private:
  template <class Covers>
  static void tint(Picture& tile, Paint paint, const Covers& covers) {
    for (std::size_t y = 0; y < tile.height(); ++y) {
      for (std::size_t x = 0; x < tile.width(); ++x) {
        if (!covers(x, y)) continue;
        std::uint8_t* const pixel = tile.at(x, y);
        std::transform(paint.begin(), paint.end(), pixel, pixel,
                       [](std::uint8_t a, std::uint8_t b) { return std::midpoint(a, b); });
      }
    }
  }

  /// The field of whole numbers that follows the boxes: the one called "labels", or else the first.
  [[nodiscard]] std::optional<std::string> labels_of(const std::string& boxes) const {
    std::optional<std::string> found;
    for (const auto& item : fields_.items()) {
      const std::string& name = item.key();
      if (leader_of(fields_, name) != boxes || !batch_.has_tensor(name)) continue;
      const bool is_whole = name_of(batch_[name].dtype()).find("int") != std::string_view::npos;
      const bool is_better = name == "labels" || (is_whole && !found);
      if (is_better && ObjectRows(batch_, name).rank() == 1) found = name;
    }
    return found;
  }

  static double side_of(const Picture& picture, std::size_t axis) {
    return static_cast<double>(axis == 0 ? picture.width() : picture.height());
  }

  [[nodiscard]] int on_tile(double pixels, std::size_t row, std::size_t axis) const {
    constexpr double kFar = 1e6;
    const double scaled = pixels * side_of(tiles[row], axis) / side_of(pictures_[row], axis);
    return static_cast<int>(
        std::lround(std::isnan(scaled) ? -kFar : std::clamp(scaled, -kFar, kFar)));
  }

  [[nodiscard]] Area area_of(std::span<const float> box, const FieldSpecs& op,
                             std::size_t row) const {
    const auto format = op.at("output").get<std::string>();
    std::array<int, 4> edges{};
    for (std::size_t axis = 0; axis < 2; ++axis) {
      const std::size_t at = format == "yxyx" ? 1 - axis : axis;
      const double begin = box[at] - (format == "cxcywh" ? box[at + 2] / 2 : 0);
      const double end = box[at + 2] + (format.ends_with("wh") ? begin : 0);
      const double unit = op.at("normalize_output").get<bool>() ? side_of(pictures_[row], axis) : 1;
      edges.at(axis) = on_tile(begin * unit, row, axis);
      edges.at(axis + 2) = on_tile(end * unit, row, axis);
    }
    return {edges[0], edges[1], edges[2], edges[3]};
  }

  const std::vector<Picture>& pictures_;
  const Batch& batch_;
  const FieldSpecs& fields_;
};

}  // namespace

bool holds_objects(const FieldSpecs& fields, const std::string& name) {
  const std::string leader = leader_of(fields, name);
  if (leader.empty()) return false;
  return op_in(fields.at(leader), AsBoxes::name) != nullptr ||
         std::ranges::any_of(std::array{AsBoxes::name, AsKeypoints::name, AsMasks::name},
                             [&](auto op) { return op_in(fields.at(name), op) != nullptr; });
}

bool is_annotated(const FieldSpecs& fields, const std::string& image) {
  for (const auto& item : fields.items()) {
    if (item.key() != image && picture_of(fields, item.key()) == image) return true;
  }
  return false;
}

std::vector<Picture> annotated_tiles(const std::vector<Picture>& pictures, const Batch& batch,
                                     const FieldSpecs& fields, const std::string& image,
                                     const std::vector<std::string>& classes) {
  Annotator annotator(pictures, batch, fields);
  for (const std::string_view layer : {AsMasks::name, AsBoxes::name, AsKeypoints::name}) {
    for (const auto& item : fields.items()) {
      const FieldSpecs* const op = op_in(item.value(), layer);
      if (op == nullptr || picture_of(fields, item.key()) != image) continue;
      if (layer == AsMasks::name) annotator.draw_masks(item.key());
      if (layer == AsBoxes::name) annotator.draw_boxes(item.key(), *op, classes);
      if (layer == AsKeypoints::name) annotator.draw_keypoints(item.key());
    }
  }
  return std::move(annotator.tiles);
}

}  // namespace stoker::cli
