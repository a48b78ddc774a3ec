#include <fmt/core.h>

#include <cmath>
#include <vector>

#include "base/system/faults.hpp"
#include "pipeline/pixels/elements.hpp"
#include "workers/program/values/lazy_value.hpp"

namespace stoker {
namespace {

class SoftLabelValue final : public LazyValue {
 public:
  SoftLabelValue(const SoftLabel& step, LazyValue& input, WorkerContext context)
      : LazyValue(context), step_(step), input_(input) {}

 private:
  void begin(Place /*place*/) override {
    const Shape& shape = input_.type().shape;
    if (shape.rank > 1 || (shape.elements() != 1 && shape.extents[0] != step_.classes)) {
      throw BadData(fmt::format("its label is {}, and not a class number or {} probabilities",
                                to_string(input_.type()), step_.classes));
    }
    set_limited_type({DType::float32, Shape::of({step_.classes})});
  }

  void make(MutableBytes out) override {
    given_.resize(input_.type().shape.elements());
    cast_elements(input_.type().dtype, input_.bytes(), DType::float64,
                  {reinterpret_cast<std::uint8_t*>(given_.data()), given_.size() * sizeof(double)});
    meter().enter(Meter::kTransform);
    const auto smoothed = [&](double probability) {
      return static_cast<float>((probability * (1 - step_.smoothing)) +
                                (step_.smoothing / step_.classes));
    };
    const std::span soft(reinterpret_cast<float*>(out.data()), to_size(step_.classes));
    if (given_.size() > 1) {
      std::ranges::transform(given_, soft.begin(), smoothed);
      return;
    }
    const double label = given_[0];
    if (!(label >= 0 && label < step_.classes && label == std::floor(label))) {
      throw BadData(fmt::format("its label is {}, and with num_classes {} a class is from 0 to {}",
                                label, step_.classes, step_.classes - 1));
    }
    std::ranges::fill(soft, smoothed(0));
    soft[static_cast<std::size_t>(label)] = smoothed(1);
  }

  SoftLabel step_;
  LazyValue& input_;
  std::vector<double> given_;
};

}  // namespace

OwnedValue make_value(const SoftLabel& step, LazyValue& input, WorkerContext context) {
  return std::make_unique<SoftLabelValue>(step, input, context);
}

}  // namespace stoker
