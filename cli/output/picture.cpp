#include "cli/output/picture.hpp"
#include <fmt/format.h>
#include <png.h>
#include <algorithm>
#include "cli/output/output.hpp"

namespace stoker::cli {
namespace {

constexpr std::size_t kColumns = 8;
constexpr std::size_t kWidestSheet = 2080;
constexpr std::size_t kGap = 4;
constexpr std::uint8_t kBackground = 32;

std::size_t divide_up(std::size_t value, std::size_t by) { return (value + by - 1) / by; }

/// Each pixel is the mean of a square, or of the part of it that is inside the picture.
Picture shrink(const Picture& picture, std::size_t factor) {
  Picture small(divide_up(picture.width(), factor), divide_up(picture.height(), factor));
  const auto mean = [&](std::size_t left, std::size_t top, std::size_t channel) {
    const std::size_t right = std::min(left + factor, picture.width());
    const std::size_t bottom = std::min(top + factor, picture.height());
    std::size_t sum = 0;
    for (std::size_t y = top; y < bottom; ++y) {
      for (std::size_t x = left; x < right; ++x) sum += picture.at(x, y)[channel];
    }
    return static_cast<std::uint8_t>(sum / ((right - left) * (bottom - top)));
  };
  for (std::size_t y = 0; y < small.height(); ++y) {
    for (std::size_t x = 0; x < small.width(); ++x) {
      for (std::size_t channel = 0; channel < Picture::kChannels; ++channel) {
        small.at(x, y)[channel] = mean(x * factor, y * factor, channel);
      }
    }
  }
  return small;
}

Picture enlarge(const Picture& picture, std::size_t factor) {
  Picture large(picture.width() * factor, picture.height() * factor);
  for (std::size_t y = 0; y < large.height(); ++y) {
    for (std::size_t x = 0; x < large.width(); ++x) {
      std::copy_n(picture.at(x / factor, y / factor), Picture::kChannels, large.at(x, y));
    }
  }
  return large;
}

}  // namespace

void Picture::save_png(const std::filesystem::path& file) const {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(width_);
  image.height = static_cast<png_uint_32>(height_);
  image.format = PNG_FORMAT_RGB;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::vector<std::byte> encoded(size);
  if (png_image_write_to_memory(&image, encoded.data(), &size, 0, values_.data(), 0, nullptr) ==
      0) {
    throw Error(
        fmt::format("cannot encode {}: {}", file.string(), std::string_view(image.message)));
  }
  encoded.resize(size);
  write_file(file, {encoded});
}

Picture as_tile(const Picture& picture, TileSides sides) {
  const auto side = std::max<std::size_t>({picture.width(), picture.height(), 1});
  if (side > sides.largest) return shrink(picture, divide_up(side, sides.largest));
  return enlarge(picture, std::max<std::size_t>(1, sides.enlarged / side));
}

Picture contact_sheet(const std::vector<Picture>& tiles, std::size_t group) {
  std::size_t cell_width = 0;
  std::size_t cell_height = 0;
  for (const Picture& tile : tiles) {
    cell_width = std::max(cell_width, tile.width() + kGap);
    cell_height = std::max(cell_height, tile.height() + kGap);
  }
  const std::size_t most = std::min(kColumns, kWidestSheet / cell_width);
  const std::size_t columns = std::min(tiles.size(), group > most ? most : most / group * group);
  Picture sheet((columns * cell_width) + kGap,
                (divide_up(tiles.size(), columns) * cell_height) + kGap, kBackground);
  for (std::size_t i = 0; i < tiles.size(); ++i) {
    const std::size_t left = kGap + (i % columns * cell_width);
    const std::size_t top = kGap + (i / columns * cell_height);
    for (std::size_t y = 0; y < tiles[i].height(); ++y) {
      std::copy_n(tiles[i].at(0, y), tiles[i].width() * Picture::kChannels,
                  sheet.at(left, top + y));
    }
  }
  return sheet;
}

}  // namespace stoker::cli
