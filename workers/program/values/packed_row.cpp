// What a worker sends of a packed row. See pipeline/plan/packed_form.hpp.

#include <algorithm>
#include <vector>

#include "base/tensor/packing.hpp"
#include "workers/program/values/lazy_value.hpp"

namespace stoker {
namespace {

/// The size of the first of uint8, uint16, int32 and int64 that holds all the numbers.
template <class T>
std::size_t narrowest_for(std::span<const T> numbers) {
  using Bits = std::make_unsigned_t<T>;
  Bits all = 0;
  Bits shifted = 0;
  for (const T number : numbers) {
    all |= static_cast<Bits>(number);
    shifted |= static_cast<Bits>(number) + Bits{0x80000000};
  }
  if (all <= UINT16_MAX) return all <= UINT8_MAX ? 1 : 2;
  return std::uint64_t{shifted} >> 32U == 0 ? 4 : 8;
}

template <class T>
void narrow_into(std::span<const T> numbers, MutableBytes out) {
  const auto as = [&]<class To>(To /*tag*/) {
    std::ranges::transform(numbers, reinterpret_cast<To*>(out.data()),
                           [](T number) { return static_cast<To>(number); });
  };
  if (out.size() == numbers.size()) {
    as(std::uint8_t{});
  } else if (out.size() == 2 * numbers.size()) {
    as(std::uint16_t{});
  } else {
    as(std::int32_t{});
  }
}

/// Its input is uint8, uint16, int32 or int64.
class NarrowRowValue final : public LazyValue {
 public:
  NarrowRowValue(LazyValue& input, WorkerContext context) : LazyValue(context), input_(input) {}

 private:
  void begin(Place /*place*/) override {
    const DType dtype = input_.type().dtype;
    std::size_t width = size_of(dtype);
    if (dtype == DType::int32) width = narrowest_for(items_of<std::int32_t>(input_.bytes()));
    if (dtype == DType::int64) width = narrowest_for(items_of<std::int64_t>(input_.bytes()));
    set_size(input_.type().shape.elements() * width);
  }

  void make(MutableBytes out) override {
    if (out.size() == input_.size()) {
      input_.write(out);
    } else if (input_.type().dtype == DType::int32) {
      narrow_into(items_of<std::int32_t>(input_.bytes()), out);
    } else {
      narrow_into(items_of<std::int64_t>(input_.bytes()), out);
    }
  }

  LazyValue& input_;
};

class DocumentLengthsValue final : public LazyValue {
 public:
  DocumentLengthsValue(LazyValue& input, WorkerContext context)
      : LazyValue(context), input_(input) {}

 private:
  // Each number comes in one run, so a search finds the run's end.
  void begin(Place /*place*/) override {
    lengths_.clear();
    for (auto left = items_of<std::int32_t>(input_.bytes()); !left.empty() && left[0] != 0;) {
      const auto end =
          std::ranges::partition_point(left, [&](std::int32_t id) { return id == left[0]; });
      lengths_.push_back(static_cast<std::int32_t>(end - left.begin()));
      left = {end, left.end()};
    }
    set_bytes(bytes_of(lengths_));
  }

  void make(MutableBytes /*out*/) override {}

  LazyValue& input_;
  std::vector<std::int32_t> lengths_;
};

}  // namespace

OwnedValue make_value(const NarrowRow& /*step*/, LazyValue& input, WorkerContext context) {
  return std::make_unique<NarrowRowValue>(input, context);
}

OwnedValue make_value(const DocumentLengths& /*step*/, LazyValue& input, WorkerContext context) {
  return std::make_unique<DocumentLengthsValue>(input, context);
}

}  // namespace stoker
