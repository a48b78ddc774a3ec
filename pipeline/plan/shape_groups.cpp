#include "pipeline/plan/shape_groups.hpp"

#include <algorithm>
#include <cmath>

#include "base/tensor/shape.hpp"
#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "pipeline/spec/argument_checker.hpp"

namespace stoker {
namespace {

/// A state has a number for each.
constexpr std::size_t kMostGroups = 1024;

/// torchvision's detection recipes divide ratios at the cube roots of 1/8, 1/4, ... 8.
constexpr std::array kUsualBounds = {
    0.5, 0.6299605249474366, 0.7937005259840998, 1.0, 1.2599210498948732, 1.5874010519681994, 2.0};
constexpr double kHalfUsualStep = 1.122462048309373;

double ratio_of(Extent size) { return static_cast<double>(size.width) / size.height; }

void require_shape_key(std::string_view key, double value, double least, double greatest) {
  if (value >= least && value <= greatest) return;
  refuse(member_path("batch_shapes", key),
         fmt::format("expected a number from {} to {}, found {}", least, greatest, value));
}

/// For each side, the longest other side that stays within the area, as in NovelAI's buckets.
std::vector<Extent> shapes_within(int resolution, int multiple, double max_ratio) {
  require_shape_key("multiple_of", multiple, 1, kMaxSide);
  require_shape_key("resolution", resolution, multiple, kMaxSide);
  const std::int64_t area = std::int64_t{resolution} * resolution;
  const int square = resolution / multiple * multiple;
  std::vector<Extent> shapes = {{square, square}};
  for (int side = multiple; side <= kMaxSide; side += multiple) {
    const std::int64_t other = area / side / multiple * multiple;
    if (other == 0) break;
    if (other > kMaxSide) continue;
    const Extent shape{side, static_cast<int>(other)};
    const Extent turned{shape.height, shape.width};
    if (std::max(ratio_of(shape), ratio_of(turned)) > max_ratio) continue;
    shapes.insert(shapes.end(), {shape, turned});
  }
  // Of shapes with one ratio, the largest stays.
  std::ranges::sort(shapes, {}, [](Extent one) { return std::pair(ratio_of(one), -one.width); });
  shapes.erase(std::ranges::unique(shapes, {}, ratio_of).begin(), shapes.end());
  return shapes;
}

std::vector<Extent> shapes_of(const BatchShapes& spec) {
  require_shape_key("max_ratio", spec.max_ratio, 1, kMaxSide);
  if (spec.resolution) return shapes_within(*spec.resolution, spec.multiple_of, spec.max_ratio);
  const BatchShapes defaults;
  if (spec.multiple_of != defaults.multiple_of || spec.max_ratio != defaults.max_ratio) {
    refuse("batch_shapes", R"("multiple_of" and "max_ratio" apply only with "resolution")");
  }
  std::vector<Extent> shapes;
  for (const auto& [height, width] : spec.shapes) {
    for (const int side : {height, width}) require_shape_key("shapes", side, 1, kMaxSide);
    shapes.push_back({width, height});
  }
  std::ranges::sort(shapes, {}, ratio_of);
  return shapes;
}

bool varies_shape(const FieldSpec& field) {
  return has_op<ResizeToBatchShape>(field) || has_op<PadImage>(field);
}

}  // namespace

ShapeGroups::ShapeGroups(const BatchShapes& spec)
    : shapes_(shapes_of(spec)), ratios_(spec.ratios), min_samples_(spec.min_samples) {
  const std::array given = {spec.resolution.has_value(), !spec.shapes.empty(), !ratios_.empty()};
  if (std::ranges::count(given, true) > 1) {
    refuse("batch_shapes", R"(give only one of "resolution", "shapes" and "ratios")");
  }
  if (!spec.sizes.empty() && spec.sizes.size() != 2) {
    refuse("batch_shapes.sizes", R"(expected two columns, as in ["height", "width"])");
  }
  require_shape_key("min_samples", static_cast<double>(min_samples_), 1, 1e12);
  for (const double ratio : ratios_) require_shape_key("ratios", ratio, 1e-4, 1e4);
  for (const Extent shape : shapes_) ratios_.push_back(ratio_of(shape));
  if (ratios_.empty()) {
    bounds_.assign(kUsualBounds.begin(), kUsualBounds.end());
    ratios_ = {bounds_.front() / kHalfUsualStep};
    for (const double bound : bounds_) ratios_.push_back(bound * kHalfUsualStep);
    return;
  }
  if (size() > kMostGroups) {
    refuse("batch_shapes", fmt::format("there are {} groups, more than the limit of {}{}", size(),
                                       kMostGroups, spec.resolution ? "; raise multiple_of" : ""));
  }
  std::ranges::sort(ratios_);
  if (const auto twice = std::ranges::adjacent_find(ratios_); twice != ratios_.end()) {
    refuse("batch_shapes",
           fmt::format("two groups have the aspect ratio {:.4g}, so no picture would choose the "
                       "second; for several resolutions, make a loader for each",
                       *twice));
  }
  for (std::size_t i = 1; i < size(); ++i) {
    bounds_.push_back(std::sqrt(ratios_[i - 1] * ratios_[i]));
  }
}

GroupNumber ShapeGroups::nearest(double ratio) const {
  return static_cast<GroupNumber>(std::ranges::upper_bound(bounds_, ratio) - bounds_.begin());
}

GroupNumber ShapeGroups::nearest_among(const std::vector<GroupNumber>& kept, double ratio) const {
  const GroupNumber own = nearest(ratio);
  const auto wider = std::ranges::lower_bound(kept, own);
  if (wider == kept.end()) return kept.back();
  if (wider == kept.begin() || *wider == own) return *wider;
  const GroupNumber taller = *std::prev(wider);
  return ratio * ratio < ratios_[taller] * ratios_[*wider] ? taller : *wider;
}

std::vector<GroupNumber> ShapeGroups::assign(std::span<const Extent> pictures) const {
  std::vector<std::int64_t> counts(size());
  for (const Extent picture : pictures) {
    if (picture.width > 0) ++counts[nearest(ratio_of(picture))];
  }
  const auto largest = static_cast<GroupNumber>(std::ranges::max_element(counts) - counts.begin());
  std::vector<GroupNumber> kept;
  for (std::size_t group = 0; group < size(); ++group) {
    if (counts[group] < min_samples_ && group != largest) continue;
    kept.push_back(static_cast<GroupNumber>(group));
  }
  std::vector<GroupNumber> groups;
  groups.reserve(pictures.size());
  for (const Extent picture : pictures) {
    groups.push_back(picture.width > 0 ? nearest_among(kept, ratio_of(picture)) : largest);
  }
  return groups;
}

std::optional<std::size_t> find_grouped_field(const PipelineSpec& spec) {
  const std::optional<BatchShapes>& shapes = spec.order.batch_shapes;
  const auto resized = std::ranges::find_if(spec.fields, has_op<ResizeToBatchShape>);
  if (resized != spec.fields.end() && (!shapes || ShapeGroups(*shapes).shapes().empty())) {
    refuse(member_path("fields", resized->name),
           R"(resize_to_batch_shape needs the pipeline's batch_shapes, with a "resolution" or )"
           R"("shapes")");
  }
  if (!shapes) return std::nullopt;
  if (!shapes->field.empty()) {
    const std::size_t named = find_field(spec, shapes->field, "batch_shapes.field");
    if (spec.fields[named].follow.empty()) return named;
    refuse("batch_shapes.field", fmt::format(R"("{}" follows "{}", so name that one)",
                                             shapes->field, spec.fields[named].follow));
  }
  const auto first = std::ranges::find_if(spec.fields, [](const FieldSpec& field) {
    return field.follow.empty() && varies_shape(field);
  });
  if (first == spec.fields.end()) {
    refuse("batch_shapes",
           "no field gives the pictures of a group one shape: add the op resize_to_batch_shape to "
           "crop them, or pad_image to pad them");
  }
  return to_size(first - spec.fields.begin());
}

}  // namespace stoker
