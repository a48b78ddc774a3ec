#include "stoker/tensor.hpp"
#include <utility>
#include "base/tensor/float_bits.hpp"
#include "base/tensor/shape.hpp"
#include "base/text/text.hpp"
#include "stoker/dtype.hpp"
#include "stoker/errors.hpp"

namespace stoker {

Tensor::Tensor(void* data, DType dtype, std::vector<std::int64_t> shape,
               std::vector<std::int64_t> strides, Device device)
    : data_(data),
      dtype_(dtype),
      shape_(std::move(shape)),
      strides_(std::move(strides)),
      device_(device) {}

std::int64_t Tensor::size() const {
  std::int64_t elements = 1;
  for (const std::int64_t extent : shape_) elements *= extent;
  return elements;
}

std::size_t Tensor::size_bytes() const { return to_size(size()) * size_of(dtype_); }

void Tensor::require(DType expected) const {
  if (expected == dtype_) return;
  throw Error(fmt::format("the tensor holds {}, not {}", name_of(dtype_), name_of(expected)));
}

std::size_t size_of(DType dtype) {
  switch (dtype) {
    case DType::uint8:
    case DType::int8: return 1;
    case DType::uint16:
    case DType::int16:
    case DType::float16:
    case DType::bfloat16: return 2;
    case DType::uint32:
    case DType::int32:
    case DType::float32: return 4;
    case DType::uint64:
    case DType::int64:
    case DType::float64: return 8;
  }
  throw Error("not a dtype");
}

BFloat16 BFloat16::from_float(float value) { return {bfloat16_bits(value)}; }
BFloat16::operator float() const { return bfloat16_value(bits); }

Float16 Float16::from_float(float value) { return {float16_bits(value)}; }
Float16::operator float() const { return float16_value(bits); }

}  // namespace stoker
