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
};

inline constexpr auto kSamplings =
    std::to_array<stoker::Extent>({{0, 0}, {1, 1}, {2, 1}, {2, 2}, {1, 2}});

std::vector<std::uint8_t> encode(const Fixture& fixture);

/// Of any kind that the GPU decodes, and at most this large.
Fixture random_fixture(std::mt19937& random, int longest_side);

/// Does some damage: mostly a little in the scan, at times to the headers or the markers.
void mutate(std::vector<std::uint8_t>& file, std::mt19937& random);

}  // namespace test
