#pragma once

#include <array>
#include <cstdint>

#include "stoker/export.hpp"

namespace stoker {

/// The draws of one source or op on one sample, from Philox4x32-10. They are the same on every
/// platform and in every release, which those of `<random>`'s distributions are not.
class STOKER_API Random {
 public:
  /// Streams that differ in key, epoch or position are independent.
  Random(std::uint64_t key, std::int64_t epoch, std::int64_t position);

  std::uint64_t bits();

  /// In [0, 1).
  double uniform();
  double uniform(double low, double high);

  /// Uniform in the logarithm, for 0 < low <= high.
  double log_uniform(double low, double high);

  double normal(double mean = 0, double deviation = 1);

  /// In [0, count), without bias. Throws `Error` unless count > 0.
  std::int64_t below(std::int64_t count);

 private:
  std::uint64_t key_;
  std::array<std::uint32_t, 4> counter_;
};

}  // namespace stoker
