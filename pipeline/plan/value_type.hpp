#pragma once

#include <optional>
#include <string>

#include "base/tensor/shape.hpp"
#include "pipeline/index/index.hpp"
#include "stoker/dtype.hpp"

namespace stoker {

/// The type of one sample's tensor.
struct TensorType {
  DType dtype = DType::uint8;
  Shape shape{};

  [[nodiscard]] std::size_t bytes() const { return shape.elements() * size_of(dtype); }

  friend bool operator==(const TensorType&, const TensorType&) = default;
};

/// An extent that depends on the sample.
constexpr std::int32_t kVaries = Column::kVaries;

/// What is known about a value's type before any sample is read.
struct ValueType {
  bool is_tensor = false;  ///< False for raw bytes.
  std::optional<DType> dtype{};
  std::optional<Shape> shape{};  ///< None if even the rank depends on the sample.

  static ValueType of(const Column& column);

  /// The type that every sample has, if there is one.
  [[nodiscard]] std::optional<TensorType> fixed() const;

  /// Whether a sample's tensor may have this type.
  [[nodiscard]] bool admits(const TensorType& type) const;

  friend bool operator==(const ValueType&, const ValueType&) = default;
};

/// Whether a shape is well formed, and the product of its nonzero extents is at most `most`.
bool is_within(const Shape& shape, std::size_t most);

/// "bytes", or "float32 [?, 2]".
std::string to_string(const ValueType& type);
std::string to_string(const TensorType& type);

}  // namespace stoker
