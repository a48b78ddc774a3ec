// Elements go through a block of int64, uint64 or double, whichever holds them exactly.

#include "pipeline/pixels/elements.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "base/system/faults.hpp"

namespace stoker {
namespace {

constexpr std::size_t kBlock = 256;

template <class Visit>
void with_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::uint8: return visit(std::uint8_t{});
    case DType::int8: return visit(std::int8_t{});
    case DType::uint16: return visit(std::uint16_t{});
    case DType::int16: return visit(std::int16_t{});
    case DType::uint32: return visit(std::uint32_t{});
    case DType::int32: return visit(std::int32_t{});
    case DType::uint64: return visit(std::uint64_t{});
    case DType::int64: return visit(std::int64_t{});
    case DType::float16: return visit(Float16{});
    case DType::bfloat16: return visit(BFloat16{});
    case DType::float32: return visit(float{});
    case DType::float64: return visit(double{});
  }
}

template <class T>
auto widened(T value) {
  if constexpr (std::is_same_v<T, std::uint64_t> || std::is_same_v<T, double>) {
    return value;
  } else if constexpr (std::is_integral_v<T>) {
    return std::int64_t{value};
  } else {
    return double{static_cast<float>(value)};
  }
}

/// Rounds to the neighbour whose last bit is set, so that rounding again is like rounding once.
template <class Wide>
float rounded_to_odd(Wide value) {
  using Exact = std::conditional_t<std::is_integral_v<Wide>, long double, double>;
  const auto nearest = static_cast<float>(value);
  const Exact excess = std::abs(static_cast<Exact>(nearest)) - std::abs(static_cast<Exact>(value));
  const auto bits = std::bit_cast<std::uint32_t>(nearest);
  if (excess > 0) return std::bit_cast<float>((bits - 1) | 1U);
  return excess < 0 ? std::bit_cast<float>(bits | 1U) : nearest;
}

template <class To, class Wide>
bool holds(Wide value) {
  if constexpr (!std::is_integral_v<To>) {
    return true;
  } else if constexpr (std::is_integral_v<Wide>) {
    return std::in_range<To>(value);
  } else {
    using Range = std::numeric_limits<To>;
    constexpr double past = 2 * static_cast<double>(To{1} << (Range::digits - 1));
    return std::trunc(value) >= static_cast<double>(Range::min()) && value < past;
  }
}

template <class Wide>
void store(std::span<const Wide> block, DType dtype, std::uint8_t* out) {
  with_type(dtype, [=]<class To>(To element) {
    if (const auto misfit = std::ranges::find_if_not(block, holds<To, Wide>);
        misfit != block.end()) {
      throw BadData(fmt::format("{} cannot hold the number {}", name_of(dtype), *misfit));
    }
    std::uint8_t* to = out;
    for (const Wide value : block) {
      if constexpr (std::is_arithmetic_v<To>) {
        element = static_cast<To>(value);
      } else {
        element = To::from_float(rounded_to_odd(value));
      }
      std::memcpy(to, &element, sizeof element);
      to += sizeof element;
    }
  });
}

}  // namespace

void cast_elements(DType from, Bytes in, DType to, MutableBytes out) {
  with_type(from, [&]<class From>(From element) {
    using Wide = decltype(widened(element));
    std::array<Wide, kBlock> block;  // NOLINT(*-member-init)
    const std::size_t count = in.size() / sizeof element;
    for (std::size_t first = 0; first < count; first += kBlock) {
      const std::size_t some = std::min(kBlock, count - first);
      for (std::size_t i = 0; i < some; ++i) {
        std::memcpy(static_cast<void*>(&element), &in[(first + i) * sizeof element],
                    sizeof element);
        block[i] = widened(element);
      }
      store<Wide>({block.data(), some}, to, &out[first * size_of(to)]);
    }
  });
}

std::uint64_t pattern_of(double value, DType dtype) {
  if (is_integer(dtype) && value != std::trunc(value)) {
    throw BadData(fmt::format("{} cannot hold the number {}", name_of(dtype), value));
  }
  std::array<double, 8> values{};
  values.fill(value);
  std::array<std::uint8_t, 8> pattern{};
  store<double>({values.data(), pattern.size() / size_of(dtype)}, dtype, pattern.data());
  return std::bit_cast<std::uint64_t>(pattern);
}

}  // namespace stoker
