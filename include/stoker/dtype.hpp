#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "stoker/export.hpp"

struct __half;         // NOLINT(bugprone-reserved-identifier): CUDA's name
struct __nv_bfloat16;  // NOLINT(bugprone-reserved-identifier): CUDA's name

namespace stoker {

enum class DType : std::uint8_t {
  uint8,
  int8,
  uint16,
  int16,
  uint32,
  int32,
  uint64,
  int64,
  float16,
  bfloat16,
  float32,
  float64,
};

/// The names of an enumeration's values, in order, as pipeline files spell them.
inline std::span<const std::string_view> names_of(DType /*tag*/) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float16",
       "bfloat16", "float32", "float64"});
  return names;
}

/// The name of one value of any enumeration that has `names_of`.
template <class Enum>
  requires requires(Enum value) { names_of(value); }
std::string_view name_of(Enum value) {
  const auto names = names_of(value);
  const auto at = static_cast<std::size_t>(value);
  return at < names.size() ? names[at] : "invalid";
}

/// The bytes in one element.
STOKER_API std::size_t size_of(DType dtype);

/// The 16-bit floats, for host code without CUDA's headers. Conversion rounds to nearest even.
struct STOKER_API Float16 {
  std::uint16_t bits = 0;

  static Float16 from_float(float value);
  explicit operator float() const;
};

struct STOKER_API BFloat16 {
  std::uint16_t bits = 0;

  static BFloat16 from_float(float value);
  explicit operator float() const;
};

/// The `DType` of a C++ type, as `Tensor::data<T>()` checks it. Specialise it for your own types.
template <class T>
struct DTypeOf;

template <DType Value>
struct DTypeIs {
  static constexpr DType value = Value;
};

// clang-format off
template <> struct DTypeOf<std::uint8_t>  : DTypeIs<DType::uint8> {};
template <> struct DTypeOf<std::int8_t>   : DTypeIs<DType::int8> {};
template <> struct DTypeOf<std::uint16_t> : DTypeIs<DType::uint16> {};
template <> struct DTypeOf<std::int16_t>  : DTypeIs<DType::int16> {};
template <> struct DTypeOf<std::uint32_t> : DTypeIs<DType::uint32> {};
template <> struct DTypeOf<std::int32_t>  : DTypeIs<DType::int32> {};
template <> struct DTypeOf<std::uint64_t> : DTypeIs<DType::uint64> {};
template <> struct DTypeOf<std::int64_t>  : DTypeIs<DType::int64> {};
template <> struct DTypeOf<Float16>       : DTypeIs<DType::float16> {};
template <> struct DTypeOf<__half>        : DTypeIs<DType::float16> {};
template <> struct DTypeOf<BFloat16>      : DTypeIs<DType::bfloat16> {};
template <> struct DTypeOf<__nv_bfloat16> : DTypeIs<DType::bfloat16> {};
template <> struct DTypeOf<float>         : DTypeIs<DType::float32> {};
template <> struct DTypeOf<double>        : DTypeIs<DType::float64> {};
// clang-format on

}  // namespace stoker
