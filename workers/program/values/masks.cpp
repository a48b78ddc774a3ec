// The worker's part of `as_masks`. All the motions between two warps are composed into one table of
// columns and one of rows, which every mask of the sample then uses.

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/system/faults.hpp"
#include "pipeline/pixels/host_effects.hpp"
#include "workers/program/values/annotations.hpp"

namespace stoker {
namespace {

/// For each pixel along one axis of the output, the input pixel that it shows.
class AxisPicks {
 public:
  static constexpr int kFill = -1;

  explicit AxisPicks(int length) : picks_(to_size(length)) {
    std::iota(picks_.begin(), picks_.end(), 0);
  }

  [[nodiscard]] const std::vector<int>& picks() const { return picks_; }
  [[nodiscard]] int length() const { return static_cast<int>(picks_.size()); }

  void window(Interval kept, PaddingMode padding) {
    const Axis axis{.in = length(), .scaled = length(), .origin = kept.begin, .shown = {}};
    repick(kept.size(), [&](int i) { return axis.source_of(i, static_cast<Border>(padding)); });
  }

  void mirror() { std::ranges::reverse(picks_); }

  /// PyTorch's two nearest modes, which compute in float32.
  void resample(int to, bool exact) {
    const float scale = static_cast<float>(length()) / static_cast<float>(to);
    repick(to, [&, last = length() - 1](int i) {
      return std::min(static_cast<int>((static_cast<float>(i) + (exact ? 0.5F : 0)) * scale), last);
    });
  }

 private:
  template <class Source>
  void repick(int to, Source source_of) {
    std::vector<int> picks(to_size(to));
    for (int i = 0; i < to; ++i) {
      const int from = source_of(i);
      picks[to_size(i)] = from >= 0 && from < length() ? picks_[to_size(from)] : kFill;
    }
    picks_ = std::move(picks);
  }

  std::vector<int> picks_;
};

/// Picks pixels from a mask, and then warps the result unless it is the last stage.
struct MaskStage {
  explicit MaskStage(Extent size) : in_width(to_size(size.width)), x(size.width), y(size.height) {}

  [[nodiscard]] Extent size() const { return {x.length(), y.length()}; }

  void pick(const std::uint8_t* in, std::uint8_t fill, std::uint8_t* out) const {
    const std::size_t width = x.picks().size();
    const int* const columns = x.picks().data();
    const bool pads = std::ranges::count(x.picks(), AxisPicks::kFill) > 0;
    std::optional<int> before;
    for (const int row : y.picks()) {
      const std::uint8_t* const from = in + (to_size(std::max(row, 0)) * in_width);
      if (row == before) {
        std::memcpy(out, out - width, width);
      } else if (row == AxisPicks::kFill) {
        std::memset(out, fill, width);
      } else if ((!pads || *from == fill) && std::memcmp(from, from + 1, in_width - 1) == 0) {
        std::memset(out, *from, width);  // Most rows of a mask miss its object.
      } else {
        for (std::size_t i = 0; i < width; ++i) out[i] = columns[i] < 0 ? fill : from[columns[i]];
      }
      before = row;
      out += width;
    }
  }

  std::size_t in_width;
  AxisPicks x;
  AxisPicks y;
  std::array<double, 6> warp{};
};

class MasksValue final : public LazyValue {
 public:
  MasksValue(const MaskStep& step, LazyValue& input, WorkerContext context)
      : LazyValue(context), step_(step), input_(input), leader_(*context.leader) {}

 private:
  void begin(Place /*place*/) override {
    const Transform& transform = transform_of(leader_);
    const auto [dtype, shape] = input_.type();
    const int count = shape.rank == 0 ? 1 : shape.extents[0];
    if (count > 0 && (shape.rank != 3 || dtype != DType::uint8 || input_.size() == 0)) {
      throw BadData(fmt::format("as_masks needs uint8 [objects, height, width], and it is {}",
                                to_string(input_.type())));
    }
    extent_ = {shape.extents[2], shape.extents[1]};
    if (count > 0) {
      require_drawn_as_decoded(leader_, step_.op.drawn_on);
      require_same_aspect(extent_, transform);
    }
    find_kept_rows(leader_, to_size(count), kept_);
    const Extent size = transform.size();
    set_limited_type(
        {DType::uint8, Shape::of({checked_extent(kept_.size()), size.height, size.width})});
  }

  void make(MutableBytes out) override {
    if (out.empty()) return;
    const Bytes in = input_.bytes();
    meter().enter(Meter::kTransform);
    const std::vector<MaskStage> stages = plan_stages();
    for (std::size_t row = 0; row < kept_.size(); ++row) {
      const std::uint8_t* mask = &in[kept_[row] * to_size(extent_.width) * to_size(extent_.height)];
      for (const MaskStage& stage : std::span(stages).first(stages.size() - 1)) {
        ImageView picked{nullptr, Rect::whole(stage.size()), 1};
        picked.data = picked_.take(picked.bytes()).data();
        stage.pick(mask, step_.fill, picked.data);
        std::uint8_t* const warped = warped_.take(picked.bytes()).data();
        warp_nearest(stage.warp, picked, &step_.fill, warped);
        mask = warped;
      }
      stages.back().pick(mask, step_.fill, &out[row * (out.size() / kept_.size())]);
    }
  }

  [[nodiscard]] std::vector<MaskStage> plan_stages() const {
    std::vector<MaskStage> stages{MaskStage(extent_)};
    const auto resample = [&](Extent to) {
      stages.back().x.resample(to.width, step_.op.nearest_exact);
      stages.back().y.resample(to.height, step_.op.nearest_exact);
    };
    resample(leader_.transform.original);
    for (const Motion& motion : leader_.transform.motions) {
      MaskStage& stage = stages.back();
      switch (motion.form) {
        case Motion::Form::window:
          stage.x.window(motion.rect.x, motion.padding);
          stage.y.window(motion.rect.y, motion.padding);
          break;
        case Motion::Form::mirror:
          (motion.direction == Direction::across ? stage.x : stage.y).mirror();
          break;
        case Motion::Form::resample: resample(motion.to); break;
        case Motion::Form::warp:
          stage.warp = motion.matrix;
          stages.emplace_back(motion.to);
          break;
      }
    }
    return stages;
  }

  const MaskStep& step_;
  LazyValue& input_;
  const Leader& leader_;
  Extent extent_;
  std::vector<std::size_t> kept_;
  Buffer picked_;
  Buffer warped_;
};

}  // namespace

OwnedValue make_value(const MaskStep& step, LazyValue& input, WorkerContext context) {
  return std::make_unique<MasksValue>(step, input, context);
}

}  // namespace stoker
