#include <array>

#include "base/system/faults.hpp"
#include "workers/program/values/lazy_value.hpp"

namespace stoker {
namespace {

class SizeAndCropValue final : public LazyValue {
 public:
  explicit SizeAndCropValue(WorkerContext context) : LazyValue(context), leader_(*context.leader) {}

 private:
  void begin(Place /*place*/) override {
    if (leader_.is_resized_by_user) {
      throw UserFault(
          "a function changed the picture's size, so size_and_crop cannot tell its original size "
          "and its crop; use Stoker's ops to resize and crop it");
    }
    set_type({DType::int64, Shape::of({6})});
  }

  void make(MutableBytes out) override {
    const Transform& transform = leader_.transform;
    const auto [left, top] = transform.crop_corner();
    const std::array<std::int64_t, 6> numbers = {
        transform.original.height, transform.original.width, top, left,
        transform.size().height,   transform.size().width};
    copy_bytes(bytes_of(numbers), out.data());
  }

  const Leader& leader_;
};

}  // namespace

OwnedValue make_value(const SizeAndCrop& /*step*/, LazyValue& /*input*/, WorkerContext context) {
  return std::make_unique<SizeAndCropValue>(context);
}

}  // namespace stoker
