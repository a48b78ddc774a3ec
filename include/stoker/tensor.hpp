#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "stoker/device.hpp"
#include "stoker/dtype.hpp"
#include "stoker/export.hpp"

namespace stoker {

/// A view of one field of a batch. It owns nothing, and is valid while its `Batch` lives.
///
/// The elements are dense, start on a 256-byte boundary, and may be written to.
class STOKER_API Tensor {
 public:
  Tensor(void* data, DType dtype, std::vector<std::int64_t> shape,
         std::vector<std::int64_t> strides, Device device);

  /// The first element, in the memory of `device()`.
  [[nodiscard]] void* data() const { return data_; }

  /// The same, typed. Throws `Error` if the elements are not of type `T`.
  template <class T>
  [[nodiscard]] T* data() const {
    require(DTypeOf<std::remove_cv_t<T>>::value);
    return static_cast<T*>(data_);
  }

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] Device device() const { return device_; }

  /// The rows come first, unless `Concat` has joined them.
  [[nodiscard]] const std::vector<std::int64_t>& shape() const { return shape_; }

  /// In elements, not bytes.
  [[nodiscard]] const std::vector<std::int64_t>& strides() const { return strides_; }

  /// The number of elements.
  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] std::size_t size_bytes() const;

 private:
  void require(DType expected) const;

  void* data_;
  DType dtype_;
  std::vector<std::int64_t> shape_;
  std::vector<std::int64_t> strides_;
  Device device_;
};

}  // namespace stoker
