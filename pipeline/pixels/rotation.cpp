// libm's sine and cosine may differ between builds in the last place, and which side of a pixel's
// edge a diagonal falls on depends on that. So they are summed here in twice the precision, as
// Dekker (1971) does. IEEE 754 fixes every bit of `fma`.

#include "pipeline/pixels/rotation.hpp"

#include <array>
#include <cmath>
#include <numbers>

namespace stoker {
namespace {

/// A number held as two doubles, where `low` is the rounding error of `high`.
struct DoubleDouble {
  double high = 0;
  double low = 0;

  static DoubleDouble sum(double a, double b) {
    const double high = a + b;
    const double from_b = high - a;
    return {high, (a - (high - from_b)) + (b - from_b)};
  }

  [[nodiscard]] DoubleDouble plus(DoubleDouble other) const {
    const DoubleDouble highs = sum(high, other.high);
    return sum(highs.high, highs.low + low + other.low);
  }

  [[nodiscard]] DoubleDouble times(double factor) const {
    const double product = high * factor;
    return sum(product, std::fma(high, factor, -product) + (low * factor));
  }

  [[nodiscard]] DoubleDouble over(double divisor) const {
    const double quotient = high / divisor;
    return sum(quotient, (std::fma(-quotient, divisor, high) + low) / divisor);
  }
};

/// Python's `round(value, 15)`, for a value within 1 of 0.
double to_15_places(double value) {
  const DoubleDouble scaled = DoubleDouble{value}.times(1e15);
  const double whole = std::floor(scaled.high);
  return (whole + (scaled.high - whole + scaled.low > 0.5 ? 1 : 0)) / 1e15;
}

}  // namespace

Rotation::Rotation(double degrees) {
  const double angle = -((degrees < 0 ? degrees + 360 : degrees) * (std::numbers::pi / 180));
  std::array<DoubleDouble, 2> sums{};  // Taylor's series of both.
  DoubleDouble term{1};
  for (std::size_t power = 0; power < 64; ++power) {
    sums[power % 2] = sums[power % 2].plus(term.times(power % 4 < 2 ? 1 : -1));
    term = term.times(angle).over(static_cast<double>(power + 1));
  }
  cosine_ = to_15_places(sums[0].high);
  sine_ = to_15_places(sums[1].high);
}

void Rotation::apply_to(Effect& warp, Extent size) const {
  const double x = size.width / 2.0;
  const double y = size.height / 2.0;
  double* const row = warp.matrix;
  row[0] = row[4] = cosine_;
  row[1] = sine_;
  row[3] = -sine_;
  row[2] = (row[0] * -x) + (row[1] * -y) + x;
  row[5] = (row[3] * -x) + (row[4] * -y) + y;
}

}  // namespace stoker
