#include "ops/elements.hpp"
#include "workers/values/lazy_value.hpp"

namespace stoker {
namespace {

class CastValue final : public LazyValue {
 public:
  CastValue(DType dtype, LazyValue& input, Workshop workshop)
      : LazyValue(workshop), dtype_(dtype), input_(input) {}

 private:
  void begin(Place /*place*/) override { set_limited_type({dtype_, input_.type().shape}); }

  void make(MutableBytes out) override {
    if (input_.type().dtype == dtype_) {
      input_.write(out);
      return;
    }
    const Bytes in = input_.bytes();
    meter().enter(Meter::kTransform);
    cast_elements(input_.type().dtype, in, dtype_, out);
  }

  DType dtype_;
  LazyValue& input_;
};

}  // namespace

OwnedValue make_value(const Cast& step, LazyValue& input, Workshop workshop) {
  return std::make_unique<CastValue>(step.dtype, input, workshop);
}

}  // namespace stoker
