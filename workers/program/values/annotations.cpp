// Also the value of a field that only keeps the same rows as its boxes.

#include "workers/program/values/annotations.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "data/codecs/image/image_format.hpp"
#include "pipeline/pixels/elements.hpp"

namespace stoker {
namespace {

class KeptRowsValue final : public LazyValue {
 public:
  KeptRowsValue(LazyValue& input, WorkerContext context)
      : LazyValue(context), input_(input), leader_(*context.leader) {}

 private:
  void begin(Place /*place*/) override {
    TensorType type = input_.type();
    if (type.shape.rank == 0) type.shape = Shape::of({1});
    find_kept_rows(leader_, to_size(type.shape.extents[0]), kept_);
    type.shape.extents[0] = checked_extent(kept_.size());
    set_type(type);
  }

  void make(MutableBytes out) override {
    if (out.empty()) return;
    const std::size_t each = out.size() / kept_.size();
    const Bytes in = input_.bytes();
    for (std::size_t row = 0; row < kept_.size(); ++row) {
      copy_bytes(in.subspan(kept_[row] * each, each), &out[row * each]);
    }
  }

  LazyValue& input_;
  const Leader& leader_;
  std::vector<std::size_t> kept_;
};

}  // namespace

const Transform& transform_of(const Leader& leader) {
  const Extent size = leader.transform.original;
  if (size.width > 0 && size.height > 0) return leader.transform;
  throw BadData(
      "a field follows one that is not a picture of [height, width] or [height, width, 1 to 4 "
      "channels]");
}

const Transform& whole_transform_of(const Leader& leader) {
  if (!leader.is_resized_by_user) return transform_of(leader);
  throw UserFault(
      "one of your own ops changes the size of a picture, which boxes and keypoints cannot follow; "
      "resize with a built-in op, or change the picture and its boxes together in a map");
}

void require_drawn_as_decoded(const Leader& leader, DrawnOn drawn_on) {
  if (leader.rows || leader.has_placed_objects || leader.file.empty()) return;
  const std::string_view file = text_of(leader.file);
  const ImageFormat& format = **std::ranges::find_if(
      kImageFormats, [&](const ImageFormat* each) { return each->recognises(file); });
  const bool is_upright = leader.applies_orientation || format.always_upright;
  if (format.orientation == nullptr ||
      drawn_on == (is_upright ? DrawnOn::upright : DrawnOn::stored) ||
      (drawn_on == DrawnOn::automatic && format.always_upright)) {
    return;
  }
  const int orientation = format.orientation(file);
  if (orientation == 1) return;
  if (drawn_on == DrawnOn::automatic) {
    throw BadData(fmt::format(
        "the picture has the EXIF orientation {}, and nothing tells whether its objects were drawn "
        "before or after turning it (in the op that reads them, set drawn_on to \"upright\" "
        "together with exif in decode_image, or to \"stored\" without it)",
        orientation));
  }
  throw BadData(fmt::format(
      "the picture has the EXIF orientation {} and is decoded {}, but its objects were drawn on "
      "the other view (make decode_image's exif agree with drawn_on)",
      orientation, is_upright ? "upright" : "as it is stored"));
}

void find_kept_rows(const Leader& leader, std::size_t count, std::vector<std::size_t>& kept) {
  if (!leader.rows) {
    kept.resize(count);
    std::iota(kept.begin(), kept.end(), std::size_t{0});
  } else if (leader.rows->of == count) {
    kept = leader.rows->numbers;
  } else {
    throw BadData(
        fmt::format("the number of its boxes is {}, and a field that follows them has {} {}",
                    leader.rows->of, count, count == 1 ? "row" : "rows"));
  }
}

void read_floats(LazyValue& input, std::vector<float>& numbers) {
  numbers.resize(input.type().shape.elements());
  if (numbers.empty()) return;
  cast_elements(input.type().dtype, input.bytes(), DType::float32,
                {reinterpret_cast<std::uint8_t*>(numbers.data()), numbers.size() * sizeof(float)});
}

OwnedValue make_value(const RowStep& /*step*/, LazyValue& input, WorkerContext context) {
  return std::make_unique<KeptRowsValue>(input, context);
}

}  // namespace stoker
