#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "stoker/dtype.hpp"
#include "stoker/export.hpp"

namespace stoker {

/// What is known of a column, or of an op's result, in all samples.
struct DatumType {
  /// An extent that depends on the sample.
  static constexpr std::int64_t kVaries = -1;

  bool is_tensor = false;        ///< Or else bytes.
  std::optional<DType> dtype{};  ///< Empty if it is known only once a sample is read.
  std::optional<std::vector<std::int64_t>> shape{};  ///< None if even the rank is not known.

  static DatumType bytes() { return {}; }
  static DatumType scalar(DType dtype) { return tensor(dtype, {}); }
  static DatumType tensor(DType dtype, std::vector<std::int64_t> shape) {
    return {true, dtype, std::move(shape)};
  }

  /// A tensor of which nothing is known before it is made.
  static DatumType tensor() { return {true}; }

  friend bool operator==(const DatumType&, const DatumType&) = default;
};

/// One value of one sample, in memory of its own: bytes, or a dense tensor in row-major order.
/// Pixels are a tensor of height x width x channels.
class STOKER_API Datum {
 public:
  /// An empty string of bytes.
  Datum() = default;

  /// A tensor of zeros. Throws `Error` for a negative extent, or a size that overflows.
  Datum(DType dtype, std::vector<std::int64_t> shape);

  /// Text, or a file for a decoder.
  static Datum from_bytes(std::vector<std::uint8_t> bytes);
  static Datum from_bytes(std::string_view text);

  /// A tensor with no axes.
  template <class T>
  static Datum scalar(T value) {
    Datum datum(DTypeOf<T>::value, {});
    datum.elements<T>()[0] = value;
    return datum;
  }

  /// A tensor with one axis: a copy of a vector, an array or a span.
  template <class Elements>
  static Datum sequence(const Elements& elements) {
    using T = std::remove_cvref_t<decltype(*elements.begin())>;
    Datum datum(DTypeOf<T>::value, {static_cast<std::int64_t>(elements.size())});
    T* to = datum.elements<T>().data();
    for (const T& element : elements) *to++ = element;
    return datum;
  }

  [[nodiscard]] bool is_tensor() const { return is_tensor_; }

  /// For bytes, the dtype is uint8 and the shape is empty.
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const std::vector<std::int64_t>& shape() const { return shape_; }

  /// Throws `Error` if the elements are not of type `T`.
  template <class T>
  [[nodiscard]] std::span<T> elements() {
    require(DTypeOf<T>::value);
    return {reinterpret_cast<T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }
  template <class T>
  [[nodiscard]] std::span<const T> elements() const {
    require(DTypeOf<T>::value);
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }

  /// The raw memory, of a tensor too.
  [[nodiscard]] std::span<std::uint8_t> bytes() { return bytes_; }
  [[nodiscard]] std::span<const std::uint8_t> bytes() const { return bytes_; }
  [[nodiscard]] std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()};
  }

 private:
  void require(DType expected) const;

  bool is_tensor_ = false;
  DType dtype_ = DType::uint8;
  std::vector<std::int64_t> shape_;
  std::vector<std::uint8_t> bytes_;
};

}  // namespace stoker
