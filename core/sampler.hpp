#pragma once

#include <cstdint>

namespace stoker {

/// A place in the endless sequence of samples. With the seed, it keys every draw.
struct Place {
  std::int64_t epoch = 0;
  std::int64_t position = 0;

  friend bool operator==(const Place&, const Place&) = default;
};

/// Maps a place to a sample, in constant time and memory.
class Sampler {
 public:
  Sampler(std::int64_t samples, bool shuffle, std::uint64_t seed);

  /// The positions in an epoch.
  [[nodiscard]] std::int64_t size() const { return samples_; }

  /// Over the positions of one epoch, this gives every sample once.
  [[nodiscard]] std::int64_t at(Place place) const;

  /// What stands in for a bad sample, on the first, second, ... attempt.
  [[nodiscard]] std::int64_t replacement(Place place, int attempt) const;

 private:
  std::int64_t samples_;
  bool shuffle_;
  std::uint64_t order_key_;
  std::uint64_t replacement_key_;
  unsigned half_bits_;
};

}  // namespace stoker
