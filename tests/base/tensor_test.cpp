#include "stoker/tensor.hpp"

#include <cmath>
#include <limits>

#include "stoker/errors.hpp"
#include "tests/support/catch.hpp"

namespace stoker {
namespace {

/// Checks every finite value of a 16-bit format against IEEE 754's formula, and the rounding just
/// below, at and just above the midpoint to the next. Returns the first bits that fail, or -1.
template <class Half>
int first_wrong(int fraction_bits, int bias) {
  const int steps = 1 << fraction_bits;
  const auto value_of = [&](int bits) {
    const int exponent = bits / steps;
    const int significand = (bits % steps) + (exponent > 0 ? steps : 0);
    return std::ldexp(significand, std::max(exponent, 1) - bias - fraction_bits);
  };
  const auto rounds_to = [](float value, int bits) {
    return Half::from_float(value).bits == bits && Half::from_float(-value).bits == bits + 0x8000;
  };
  const auto widen = [](int bits) { return float{Half{static_cast<std::uint16_t>(bits)}}; };
  for (int bits = 0; bits < ((2 * bias) + 1) * steps; ++bits) {
    const auto exact = static_cast<float>(value_of(bits));
    const auto middle = static_cast<float>((value_of(bits) + value_of(bits + 1)) / 2);
    const bool right = widen(bits) == exact && widen(bits + 0x8000) == -exact &&
                       rounds_to(exact, bits) && rounds_to(std::nextafter(middle, 0.0F), bits) &&
                       rounds_to(middle, bits + (bits % 2)) &&
                       rounds_to(std::nextafter(middle, HUGE_VALF), bits + 1);
    if (!right) return bits;
  }
  return -1;
}

TEST_CASE("16-bit floats widen exactly, and round to nearest even") {
  CHECK(first_wrong<Float16>(10, 15) == -1);
  CHECK(first_wrong<BFloat16>(7, 127) == -1);
}

TEST_CASE("16-bit floats keep infinity and NaN") {
  using Limits = std::numeric_limits<float>;
  CHECK(float{Float16::from_float(Limits::max())} == Limits::infinity());
  CHECK(float{Float16::from_float(-Limits::infinity())} == -Limits::infinity());
  CHECK(float{BFloat16::from_float(Limits::infinity())} == Limits::infinity());
  CHECK(Float16::from_float(Limits::denorm_min()).bits == 0);
  CHECK(std::isnan(float{Float16::from_float(std::nanf("1"))}));
  CHECK(std::isnan(float{BFloat16::from_float(std::nanf("0x3fffff"))}));
}

TEST_CASE("a tensor gives typed access only to its own type") {
  std::array<BFloat16, 6> elements{};
  const Tensor tensor(elements.data(), DType::bfloat16, {2, 3}, {3, 1}, Device::cpu());
  CHECK(tensor.size() == 6);
  CHECK(tensor.size_bytes() == sizeof elements);
  CHECK(tensor.data<const BFloat16>() == elements.data());
  CHECK(test::message_of<Error>([&] { return tensor.data<Float16>(); }) ==
        "the tensor holds bfloat16, not float16");
}

TEST_CASE("a device is spelled in one of four ways") {
  for (const char* text : {"auto", "cpu", "cuda", "cuda:0", "cuda:12"}) {
    CHECK(Device(text).to_string() == text);
  }
  CHECK(Device("cuda:3") == Device::cuda(3));
  for (const std::string text : {"", "gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999"}) {
    CHECK_THAT(test::message_of<PipelineError>([&] { return Device(text); }),
               ContainsSubstring("found \"" + text + "\""));
  }
}

}  // namespace
}  // namespace stoker
