#pragma once

// Files for the codecs' tests, and plain ways to decode them.

#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "data/codecs/image/image_decoder.hpp"

namespace test {

using File = std::vector<std::uint8_t>;

struct Picture {
  stoker::Rect rect;
  int channels = 0;
  std::vector<std::uint8_t> pixels;
  std::string damage{};

  /// The pixels of `window`, row by row.
  [[nodiscard]] std::vector<std::uint8_t> cut(stoker::Rect window) const;
};

/// Noise, in which any wrong neighbour shows.
Picture noise(stoker::Extent extent, int channels);

stoker::Rect random_window(stoker::Extent extent, std::mt19937& random);

enum class Scans : std::uint8_t { one, one_per_component, progressive, dc_only };

struct JpegRecipe {
  stoker::Extent extent{83, 61};
  int channels = 3;

  /// The first component's sampling factors. The others have 1 x 1.
  stoker::Extent sampling{1, 1};
  Scans scans = Scans::one;
  unsigned restart_interval = 0;
  bool arithmetic = false;

  /// Huffman tables of its own, instead of the standard's.
  bool optimized = false;
};

File encode_jpeg(const JpegRecipe& recipe);

/// The whole picture, by libjpeg's simplest use.
Picture decode_with_libjpeg(const File& file);

/// 1 to 4 channels are gray, gray and alpha, RGB, and RGBA. A 16-bit sample's high byte is the
/// picture's.
File encode_png(const Picture& picture, int bits, bool interlaced);

struct Request {
  std::optional<stoker::Rect> window{};
  int channels = 3;
  stoker::Limits limits{};

  /// What the output holds beforehand.
  std::uint8_t filler = 0;
};

/// Decodes as a worker does. Throws std::logic_error if the codec breaks its contract.
Picture decode(stoker::ImageDecoder& decoder, const File& file, const Request& request = {});

}  // namespace test
