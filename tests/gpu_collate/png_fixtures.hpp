#pragma once

// PNG files with every kind of pixel and of deflate stream, whole and damaged.

#include <array>
#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include "base/tensor/buffer.hpp"
#include "base/tensor/image.hpp"

namespace test {

struct PngPixel {
  int colour_type = 2;
  int bits = 8;
};

inline constexpr auto kPngPixels = std::to_array<PngPixel>({{0, 1},
                                                            {0, 2},
                                                            {0, 4},
                                                            {0, 8},
                                                            {0, 16},
                                                            {2, 8},
                                                            {2, 16},
                                                            {3, 1},
                                                            {3, 2},
                                                            {3, 4},
                                                            {3, 8},
                                                            {4, 8},
                                                            {4, 16},
                                                            {6, 8},
                                                            {6, 16}});

/// What the filtered bytes look like.
enum class Texture : std::uint8_t {
  noise,    ///< It does not compress, so most blocks are stored.
  photo,    ///< Small differences, with short matches.
  flat,     ///< The longest matches, in bits that repeat and may never synchronise.
  patches,  ///< Runs, and copies from as far back as a match can reach.
};

enum class Deflater : std::uint8_t {
  libpng,  ///< These three are zlib, set as those programs set it.
  pillow,
  opencv,
  stored,
  fixed,
  no_matches,
  optimiser,  ///< libdeflate's slowest level.
};
constexpr int kDeflaters = 7;

struct PngFixture {
  static constexpr int kMixedFilters = 5;

  stoker::Extent extent{83, 61};
  PngPixel pixel{};
  Texture texture = Texture::photo;
  Deflater deflater = Deflater::pillow;
  int filter = kMixedFilters;
  std::size_t chunk_bytes = 8192;
  std::size_t flush_bytes = 0;  ///< If not 0, zlib ends its block after each this many bytes.
};

std::vector<std::uint8_t> make_png(const PngFixture& fixture);

/// 258 x 1 and black, with right checksums. Its one match has the length code 286, which deflate
/// forbids and libdeflate reads.
std::vector<std::uint8_t> png_with_forbidden_code();

/// Of any kind that the GPU decodes, and at most this large.
PngFixture random_png(std::mt19937& random, int longest_side);

/// Does some damage, mostly to the stream. It usually mends the CRCs, and often the Adler-32.
void damage_png(std::vector<std::uint8_t>& file, std::mt19937& random);

void mend_png_crcs(std::vector<std::uint8_t>& file);

/// The window's RGB pixels by libpng alone, which reads no further than it must. Nothing if it
/// fails or, once past the header, warns.
std::optional<std::vector<std::uint8_t>> rgb_by_libpng(stoker::Bytes file, stoker::Rect window);

}  // namespace test
