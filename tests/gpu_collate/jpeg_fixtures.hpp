#pragma once

// JPEG files for testing the GPU's decoder, whole and damaged.

#include <array>
#include <cstdint>
#include <random>
#include <vector>

#include "base/tensor/image.hpp"

namespace test {

enum class Content : std::uint8_t {
  noise,    ///< Long blocks, which at the highest qualities have no end code to fall into step at.
  smooth,   ///< Short ones.
  extreme,  ///< Black and white noise, with the largest coefficients that a picture can have.
  flat,     ///< A stream that repeats, in which a wrong guess can stay wrong.
  product,  ///< A smooth picture in the middle of a white background.
  stripes,  ///< A stream that repeats only after several MCUs.
  ramp,     ///< One that nearly repeats.
};

struct Fixture {
  stoker::Extent extent{83, 61};
  stoker::Extent sampling{1, 1};  ///< Of luma. {0, 0} for gray.
  int quality = 75;
  Content content = Content::noise;
  unsigned restart_interval = 0;
  bool optimized = false;
  bool shares_tables = false;
  bool progressive = false;

  /// If not 0, it seeds a choice of progressive scans in place of libjpeg's usual ten.
  unsigned script = 0;
};

inline constexpr auto kSamplings =
    std::to_array<stoker::Extent>({{0, 0}, {1, 1}, {2, 1}, {2, 2}, {1, 2}});

std::vector<std::uint8_t> encode(const Fixture& fixture);

/// With any settings that the GPU decodes, and at most this large.
Fixture random_fixture(std::mt19937& random, int longest_side, bool progressive = false);

/// Does some damage: mostly a little in the scan, at times to the headers or the markers.
void mutate(std::vector<std::uint8_t>& file, std::mt19937& random);

}  // namespace test
