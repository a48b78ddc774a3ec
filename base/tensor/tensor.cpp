#include "stoker/tensor.hpp"

#include <utility>

#include "base/tensor/shape.hpp"
#include "base/text/text.hpp"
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

}  // namespace stoker
