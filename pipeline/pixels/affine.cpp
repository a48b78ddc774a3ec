// libm's sine and cosine may differ between builds in the last place, and which side of a pixel's
// edge a diagonal falls on depends on that. So they are summed here in twice the precision, as
// Dekker (1971) does. IEEE 754 fixes every bit of `fma`.

#include "pipeline/pixels/affine.hpp"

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

double radians(double degrees) { return degrees * (std::numbers::pi / 180); }

/// The sums of Taylor's series of the cosine and the sine.
class Angle {
 public:
  explicit Angle(double angle) {
    DoubleDouble term{1};
    for (std::size_t power = 0; std::abs(term.high) > 1e-40; ++power) {
      sums_[power % 2] = sums_[power % 2].plus(term.times(power % 4 < 2 ? 1 : -1));
      term = term.times(angle).over(static_cast<double>(power + 1));
    }
  }

  [[nodiscard]] double cos() const { return sums_[0].high; }
  [[nodiscard]] double sin() const { return sums_[1].high; }
  [[nodiscard]] double tan() const {
    const DoubleDouble rough = sums_[1].over(cos());
    return rough.plus(rough.times(-sums_[0].low / cos())).high;
  }

 private:
  std::array<DoubleDouble, 2> sums_{};
};

/// Sets the last column of a matrix, so that it takes the point `from` to `to`.
void set_offsets(Effect& warp, Point from, Point to) {
  double* const row = warp.matrix;
  row[2] = (row[0] * -from.x) + (row[1] * -from.y) + to.x;
  row[5] = (row[3] * -from.x) + (row[4] * -from.y) + to.y;
}

}  // namespace

Rotation::Rotation(double degrees) {
  const Angle angle(-radians(degrees < 0 ? degrees + 360 : degrees));
  cosine_ = to_15_places(angle.cos());
  sine_ = to_15_places(angle.sin());
}

void Rotation::apply_to(Effect& warp, Point centre) const {
  double* const row = warp.matrix;
  row[0] = row[4] = cosine_;
  row[1] = sine_;
  row[3] = -sine_;
  set_offsets(warp, centre, centre);
}

// A warp maps the output to the input, so this is the inverse. The order of the operations decides
// the last bits, and so is torchvision's.
void Affine::apply_to(Effect& warp, Point centre) const {
  const Angle turn(radians(degrees));
  const Angle sheared = shear.y == 0 ? turn : Angle(radians(degrees) - radians(shear.y));
  const double slope = Angle(radians(shear.x)).tan();
  const double squeeze = Angle(radians(shear.y)).cos();
  double* const row = warp.matrix;
  row[0] = ((-sheared.sin() * slope / squeeze) + turn.cos()) / scale;
  row[1] = ((sheared.cos() * slope / squeeze) + turn.sin()) / scale;
  row[3] = -sheared.sin() / squeeze / scale;
  row[4] = sheared.cos() / squeeze / scale;
  set_offsets(warp, {centre.x + shift.x, centre.y + shift.y}, centre);
}

}  // namespace stoker
