// The worker's part of `as_keypoints`.

#include <fmt/core.h>

#include <algorithm>

#include "base/system/faults.hpp"
#include "pipeline/plan/coordinates.hpp"
#include "workers/program/values/annotations.hpp"

namespace stoker {
namespace {

class KeypointsValue final : public LazyValue {
 public:
  KeypointsValue(const AsKeypoints& op, LazyValue& input, WorkerContext context)
      : LazyValue(context), op_(op), input_(input), leader_(*context.leader) {}

 private:
  void begin(Place /*place*/) override {
    whole_transform_of(leader_);
    if (input_.size() > 0) require_drawn_as_decoded(leader_, op_.drawn_on);
    Shape shape = shape_of_input();
    stride_ = to_size(shape.extents[shape.rank - 1]);
    points_ = to_size(shape.extents[shape.rank - 2]);
    if (shape.elements() > 0) require_pairs_fit(shape);
    find_kept_rows(leader_, to_size(shape.extents[0]), kept_);
    shape.extents[0] = checked_extent(kept_.size());
    set_limited_type({DType::float32, shape});
  }

  void make(MutableBytes out) override {
    if (out.empty()) return;
    read_floats(input_, numbers_);
    const Transform& transform = leader_.transform;
    for (std::size_t at = 0; op_.normalized && at < numbers_.size(); at += stride_) {
      numbers_[at] *= static_cast<float>(transform.original.width);
      numbers_[at + 1] *= static_cast<float>(transform.original.height);
    }
    move_points(transform, numbers_, stride_);
    if (transform.mirrors()) swap_sides();
    const std::size_t each = out.size() / kept_.size();
    for (std::size_t row = 0; row < kept_.size(); ++row) {
      copy_bytes(bytes_of(numbers_).subspan(kept_[row] * each, each), &out[row * each]);
    }
  }

  [[nodiscard]] Shape shape_of_input() const {
    const Shape& shape = input_.type().shape;
    const int last = shape.rank < 2 ? 0 : shape.extents[shape.rank - 1];
    if (op_.shape.empty()) {
      if (last == 2 || last == 3) return shape;
      throw BadData(fmt::format(
          R"(as_keypoints needs points of 2 or 3 numbers, or else the key "shape", and it is {})",
          to_string(input_.type())));
    }
    const std::size_t each = to_size(op_.shape[0]) * to_size(op_.shape[1]);
    const bool is_last_axis_whole = last == 0 || last == op_.shape[1] || to_size(last) == each;
    if (shape.elements() % each != 0 || !is_last_axis_whole) {
      throw BadData(
          fmt::format("as_keypoints needs objects of {} points of {} numbers, and it is {}",
                      op_.shape[0], op_.shape[1], to_string(input_.type())));
    }
    return Shape::of({checked_extent(shape.elements() / each), op_.shape[0], op_.shape[1]});
  }

  void require_pairs_fit(const Shape& shape) const {
    // With a row for each box and no other axis, an object has a single point.
    const std::size_t points = leader_.rows && shape.rank == 2 ? 1 : points_;
    for (const std::vector<int>& pair : op_.flip_pairs) {
      if (to_size(std::ranges::max(pair)) < points) continue;
      throw BadData(fmt::format("flip_pairs names point {}, and an object has only {}",
                                std::ranges::max(pair), points));
    }
  }

  void swap_sides() {
    for (std::size_t object = 0; object < numbers_.size(); object += points_ * stride_) {
      const auto point = [&](int number) {
        return &numbers_[object + (to_size(number) * stride_)];
      };
      for (const std::vector<int>& pair : op_.flip_pairs) {
        std::swap_ranges(point(pair[0]), point(pair[0]) + stride_, point(pair[1]));
      }
    }
  }

  const AsKeypoints& op_;
  LazyValue& input_;
  const Leader& leader_;
  std::size_t points_ = 0;  ///< In an object.
  std::size_t stride_ = 0;  ///< The numbers in a point.
  std::vector<float> numbers_;
  std::vector<std::size_t> kept_;
};

}  // namespace

OwnedValue make_value(const KeypointStep& step, LazyValue& input, WorkerContext context) {
  return std::make_unique<KeypointsValue>(step.op, input, context);
}

}  // namespace stoker
