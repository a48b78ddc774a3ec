#include "pipeline/pixels/elements.hpp"
#include "workers/program/values/lazy_value.hpp"

namespace stoker {
namespace {

class CastValue final : public LazyValue {
 public:
  CastValue(DType dtype, LazyValue& input, WorkerContext context)
      : LazyValue(context), dtype_(dtype), input_(input) {}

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

OwnedValue make_value(const Cast& step, LazyValue& input, WorkerContext context) {
  return std::make_unique<CastValue>(step.dtype, input, context);
}

}  // namespace stoker
