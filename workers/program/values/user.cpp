#include <fmt/core.h>

#include "base/system/faults.hpp"
#include "stoker/extension.hpp"
#include "workers/program/values/lazy_value.hpp"
#include "workers/user/user_calls.hpp"

namespace stoker {
namespace {

/// The op runs as the value is opened, since only its result tells the size.
class UserValue final : public LazyValue {
 public:
  UserValue(const UserStep& step, LazyValue& input, WorkerContext context)
      : LazyValue(context), step_(step), op_(*context.user_ops[step.number]), input_(input) {}

 private:
  void begin(Place place) override {
    const Bytes bytes = input_.bytes();
    meter().enter(Meter::kTransform);
    Random random(step_.key, place.epoch, place.position);
    try {
      result_ = op_.apply(argument_of(bytes), random);
    } catch (...) {
      rethrow_as_fault(step_.name);
    }
    const TensorType type = returned_type(result_, step_.result, step_.name,
                                          "its result(), by default the input's type,");
    if (result_.is_tensor()) {
      set_limited_type(type);
      return;
    }
    set_size(result_.bytes().size());
    if (size() <= to_size(limits().sample_bytes)) return;
    throw BadData(fmt::format("{}: it made {} bytes, more than limits.sample_bytes ({})",
                              step_.name, size(), limits().sample_bytes));
  }

  void make(MutableBytes out) override { copy_bytes(result_.bytes(), out.data()); }

  [[nodiscard]] Datum argument_of(Bytes bytes) const {
    if (!step_.takes_tensor) return Datum::from_bytes(text_of(bytes));
    const auto& [dtype, shape] = input_.type();
    Datum tensor(dtype, {shape.extents.begin(), shape.extents.begin() + shape.rank});
    copy_bytes(bytes, tensor.bytes().data());
    return tensor;
  }

  const UserStep& step_;
  UserOp& op_;
  LazyValue& input_;
  Datum result_;
};

}  // namespace

OwnedValue make_value(const UserStep& step, LazyValue& input, WorkerContext context) {
  return std::make_unique<UserValue>(step, input, context);
}

}  // namespace stoker
