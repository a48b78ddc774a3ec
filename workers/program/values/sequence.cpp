// The worker's part of `pad` and `concat`. It sends a row without its padding.

#include <fmt/core.h>

#include "base/system/faults.hpp"
#include "pipeline/pixels/elements.hpp"
#include "workers/program/values/lazy_value.hpp"

namespace stoker {
namespace {

class SequenceValue final : public LazyValue {
 public:
  SequenceValue(const Pad& pad, LazyValue& input, WorkerContext context)
      : LazyValue(context), pad_(pad), input_(input) {}

 private:
  void begin(Place /*place*/) override {
    TensorType type = input_.type();
    if (type.shape.rank == 0) type.shape = Shape::of({1});
    std::int32_t& length = type.shape.extents[0];
    if (pad_.length && length > *pad_.length) {
      if (!pad_.truncate) {
        throw BadData(fmt::format("its length is {}, and pad's is {}; raise that, or set truncate",
                                  length, *pad_.length));
      }
      length = *pad_.length;
    }
    if (type.dtype != padded_) require_value_fits(type.dtype);
    set_type(type);
  }

  void make(MutableBytes out) override {
    if (out.size() == input_.size()) {
      input_.write(out);
    } else {
      copy_bytes(input_.bytes().first(out.size()), out.data());
    }
  }

  void require_value_fits(DType dtype) {
    try {
      pattern_of(pad_.value, dtype);
      padded_ = dtype;
    } catch (const BadData& fault) {
      throw BadData(fmt::format("{}, which is pad's value; put a cast before pad", fault.what()));
    }
  }

  const Pad& pad_;
  LazyValue& input_;
  std::optional<DType> padded_;  ///< A type that is known to hold the padding's value.
};

}  // namespace

OwnedValue make_value(const Sequence& step, LazyValue& input, WorkerContext context) {
  return std::make_unique<SequenceValue>(step.pad, input, context);
}

}  // namespace stoker
