#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <vector>

namespace stoker::cli {

/// 8-bit RGB pixels, row by row.
class Picture {
 public:
  static constexpr std::size_t kChannels = 3;

  Picture(std::size_t width, std::size_t height, std::uint8_t gray = 0)
      : width_(width), height_(height), values_(width * height * kChannels, gray) {}

  [[nodiscard]] std::size_t width() const { return width_; }
  [[nodiscard]] std::size_t height() const { return height_; }

  /// A pixel's channels. The rest of its row follows them.
  [[nodiscard]] std::uint8_t* at(std::size_t x, std::size_t y) { return &values_[offset(x, y)]; }
  [[nodiscard]] const std::uint8_t* at(std::size_t x, std::size_t y) const {
    return &values_[offset(x, y)];
  }

  /// Throws `Error` if it cannot.
  void save_png(const std::filesystem::path& file) const;

 private:
  [[nodiscard]] std::size_t offset(std::size_t x, std::size_t y) const {
    return ((y * width_) + x) * kChannels;
  }

  std::size_t width_;
  std::size_t height_;
  std::vector<std::uint8_t> values_;
};

/// The longer side of a tile, in pixels.
struct TileSides {
  std::size_t largest = 256;
  std::size_t enlarged = 96;  ///< A small picture grows up to this.
};

/// The picture at a size fit for a sheet: shrunk or enlarged by a whole factor.
Picture as_tile(const Picture& picture, TileSides sides = {});

/// Lays out tiles in reading order, in equal cells. Each `group` tiles stay on one line.
Picture contact_sheet(const std::vector<Picture>& tiles, std::size_t group);

}  // namespace stoker::cli
