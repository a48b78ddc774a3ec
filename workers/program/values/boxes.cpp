// The worker's part of `as_boxes`.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "pipeline/plan/coordinates.hpp"
#include "workers/program/values/annotations.hpp"

namespace stoker {
namespace {

/// Annotation tools often round an edge to just outside the picture.
constexpr float kBoxSlack = 1;

class BoxesValue final : public LazyValue {
 public:
  BoxesValue(const BoxStep& step, LazyValue& input, WorkerContext context)
      : LazyValue(context),
        op_(step.op),
        input_(input),
        leader_(*context.leader),
        published_(context.published) {
    if (step.guides) context.leader->boxes = [this] { return read_and_move(); };
  }

  std::string inspect() override {
    const auto [width, height] = leader_.transform.original;
    for (std::size_t number = 0; number < boxes_.size(); ++number) {
      const Box box = stored_box(number);
      if (std::min(box.left, box.top) >= -kBoxSlack &&
          box.right <= static_cast<float>(width) + kBoxSlack &&
          box.bottom <= static_cast<float>(height) + kBoxSlack) {
        continue;
      }
      return fmt::format("{} reaches outside its picture, which is {}", name_of_box(number),
                         format_size(width, height));
    }
    return {};
  }

 private:
  void begin(Place /*place*/) override {
    if (input_.size() > 0) require_drawn_as_decoded(leader_, op_.drawn_on);
    read_and_move();
    find_kept_rows(leader_, boxes_.size(), kept_);
    if (!leader_.rows) std::erase_if(kept_, [&](std::size_t row) { return !stays(boxes_[row]); });
    set_limited_type({DType::float32, Shape::of({checked_extent(kept_.size()), 4})});
    if (published_ == nullptr) return;
    published_->transform = leader_.transform;
    published_->rows = {boxes_.size(), kept_};
  }

  void make(MutableBytes out) override {
    const Extent size = op_.normalize_output ? leader_.transform.size() : Extent{1, 1};
    const auto width = static_cast<float>(size.width);
    const auto height = static_cast<float>(size.height);
    for (const std::size_t row : kept_) {
      const Box& box = boxes_[row];
      const std::array<float, 4> numbers = numbers_of(
          {box.left / width, box.top / height, box.right / width, box.bottom / height}, op_.output);
      copy_bytes({reinterpret_cast<const std::uint8_t*>(numbers.data()), sizeof numbers},
                 out.data());
      out = out.subspan(sizeof numbers);
    }
  }

  std::span<const Box> read_and_move() {
    const Transform& transform = whole_transform_of(leader_);
    const Shape& shape = input_.type().shape;
    const bool is_flat = shape.rank == 1 && shape.extents[0] % 4 == 0;
    if (input_.size() > 0 && !is_flat && (shape.rank != 2 || shape.extents[1] != 4)) {
      throw BadData(fmt::format("as_boxes needs four numbers for each box, and it is {}",
                                to_string(input_.type())));
    }
    read_floats(input_, numbers_);
    require_right_unit();
    boxes_.clear();
    for (std::size_t number = 0; number < numbers_.size() / 4; ++number) {
      const Box& box = boxes_.emplace_back(stored_box(number));
      if (!std::isfinite(box.width()) || !std::isfinite(box.height())) {
        throw BadData(name_of_box(number) + " is not finite");
      }
      if (box.width() < 0 || box.height() < 0) {
        if (leader_.has_placed_objects) throw BadData(name_of_box(number) + " is inverted");
        throw BadData(
            fmt::format(R"({} is inverted; if it is not "{}", set the format of as_boxes)",
                        name_of_box(number), name_of(op_.format)));
      }
    }
    move_boxes(transform, boxes_);
    return boxes_;
  }

  /// With the wrong unit, every box would be dropped in silence.
  void require_right_unit() const {
    if (numbers_.empty()) return;
    const float greatest = std::ranges::max(numbers_);
    if (op_.normalized && greatest > 2) {
      throw BadData(fmt::format(
          "as_boxes has normalized set, and a box has the number {}, which is no fraction",
          greatest));
    }
    const auto is_fraction = [](float number) { return number > 0 && number < 1; };
    if (!op_.normalized && greatest <= 1.01F && std::ranges::any_of(numbers_, is_fraction)) {
      throw BadData(
          "its boxes all lie in one pixel; if they are fractions of the picture, set normalized in "
          "as_boxes");
    }
  }

  /// In pixels of the original picture.
  [[nodiscard]] Box stored_box(std::size_t number) const {
    const Box box = box_from(std::span(numbers_).subspan(4 * number).first<4>(), op_.format);
    if (!op_.normalized) return box;
    const auto width = static_cast<float>(leader_.transform.original.width);
    const auto height = static_cast<float>(leader_.transform.original.height);
    return {box.left * width, box.top * height, box.right * width, box.bottom * height};
  }

  [[nodiscard]] std::string name_of_box(std::size_t number) const {
    const float* const at = &numbers_[4 * number];
    return fmt::format("box {}, [{}, {}, {}, {}],", number, at[0], at[1], at[2], at[3]);
  }

  [[nodiscard]] bool stays(const Box& box) const {
    return !box.is_dropped &&
           std::min(box.width(), box.height()) >= static_cast<float>(op_.min_size) &&
           box.area() >= static_cast<float>(op_.min_area) &&
           box.visible >= static_cast<float>(op_.min_visibility) - 1e-6F;
  }

  static std::string_view name_of(BoxFormat format) {
    return names_of(format)[static_cast<std::size_t>(format)];
  }

  const AsBoxes& op_;
  LazyValue& input_;
  const Leader& leader_;
  Leader* published_;
  std::vector<float> numbers_;  ///< As they are stored.
  std::vector<Box> boxes_;      ///< All of them, moved.
  std::vector<std::size_t> kept_;
};

}  // namespace

OwnedValue make_value(const BoxStep& step, LazyValue& input, WorkerContext context) {
  return std::make_unique<BoxesValue>(step, input, context);
}

}  // namespace stoker
