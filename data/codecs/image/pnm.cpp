// Netpbm's PBM, PGM and PPM, in binary and in plain text. Levels are stretched from the file's
// greatest to the type's, as Pillow stretches them.

#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <vector>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "data/codecs/image/image_format.hpp"
#include "data/codecs/image/row_codec.hpp"

namespace stoker {
namespace {

/// Reads the decimal numbers among a file's spaces and comments.
struct Numbers {
  std::string_view rest;
  std::string_view format;

  void skip_comment() {
    if (rest.starts_with('#')) rest = part_of(rest, rest.find_first_of("\r\n"));
  }

  /// With `one_digit`, numbers need no spaces between them.
  std::uint32_t next(bool one_digit = false) {
    for (skip_comment(); !rest.empty() && is_space(rest[0]); skip_comment()) rest.remove_prefix(1);
    if (rest.empty()) throw BadData(fmt::format("the {} is cut short", format));
    std::uint64_t number = 0;
    std::size_t size = 0;
    for (; size < std::min<std::size_t>(rest.size(), one_digit ? 1 : 10) && is_digit(rest[size]);
         ++size) {
      number = (number * 10) + static_cast<unsigned>(rest[size] - '0');
    }
    rest.remove_prefix(size);
    const bool ends = one_digit || rest.empty() || is_space(rest[0]) || rest[0] == '#';
    if (size == 0 || !ends || number > UINT32_MAX) {
      throw BadData(fmt::format("the {} has something else where a number should be", format));
    }
    return static_cast<std::uint32_t>(number);
  }
};

class PnmCodec final : public RowCodec {
 public:
  Extent open(Bytes file, const Limits& limits) override {
    constexpr auto kFormats = std::to_array<std::string_view>({"PBM", "PGM", "PPM"});
    const auto kind = static_cast<std::size_t>(file[1] - '1') % 3;
    const bool plain = file[1] <= '3';
    Numbers numbers{text_of(file).substr(2), kFormats.at(kind)};
    const std::uint32_t width = numbers.next();
    const Extent extent = checked_extent(width, numbers.next(), limits);
    bilevel_ = kind == 0;
    greatest_ = bilevel_ ? 1 : numbers.next();
    if (greatest_ == 0 || greatest_ > 65535) {
      throw BadData(fmt::format("the {}'s greatest level is {}, not from 1 to 65535",
                                numbers.format, greatest_));
    }
    type_ = {kind == 2 ? 3 : 1, greatest_ > 255 ? DType::uint16 : DType::uint8};
    bits_ = greatest_ > 255 ? 16 : (bilevel_ && !plain ? 1 : 8);
    const std::size_t row_samples = width * static_cast<std::size_t>(type_.channels);
    const auto rows = static_cast<std::size_t>(extent.height);
    pitch_ = ((row_samples * bits_) + 7) / 8;

    numbers.skip_comment();
    numbers.rest = part_of(numbers.rest, 1);
    if (numbers.rest.size() < (plain ? row_samples : pitch_) * rows) {
      throw BadData(fmt::format("the {} is cut short: it has only {} bytes for {} x {} pixels",
                                numbers.format, numbers.rest.size(), width, rows));
    }
    pixels_ = plain ? parse(numbers, pitch_ * rows) : file.last(numbers.rest.size());
    return extent;
  }

  [[nodiscard]] PixelType unchanged_type() const override { return type_; }

 private:
  /// Turns plain text into the binary form. Only parsing all of it shows whether it is cut short.
  Bytes parse(Numbers numbers, std::size_t size) {
    const MutableBytes out = parsed_.take(size);
    for (std::size_t at = 0; at < size;) {
      const std::uint32_t level = numbers.next(bilevel_);
      if (level > greatest_) {
        throw BadData(fmt::format("the {} has the level {}, above its greatest ({})",
                                  numbers.format, level, greatest_));
      }
      if (bits_ == 16) out[at++] = static_cast<std::uint8_t>(level >> 8U);
      out[at++] = static_cast<std::uint8_t>(level);
    }
    return out;
  }

  /// Makes `levels_` map the file's levels to those up to `white`.
  void stretch_to(std::uint32_t white) {
    if (levels_.size() == greatest_ + 1 && levels_.back() == white) return;
    levels_.resize(greatest_ + 1);
    for (std::uint32_t level = 0; level <= greatest_; ++level) {
      const double fraction = static_cast<double>(level) / greatest_;
      levels_[level] = static_cast<std::uint16_t>(std::nearbyint(fraction * white));
    }
  }

  void read(RowWriter out) override {
    Samples samples = Samples::bilevel();
    if (!bilevel_)
      samples = {type_.channels == 3 ? Samples::Model::rgb : Samples::Model::gray, type_};
    // Pillow rounds deep colour straight to 8 bits.
    if (type_.channels == 3 && !out.unchanged()) samples.type.dtype = DType::uint8;
    const bool wide = samples.type.dtype == DType::uint16;
    stretch_to(wide ? 65535 : 255);

    const Rect rect = out.rect();
    const auto channels = static_cast<std::size_t>(type_.channels);
    const std::size_t first = static_cast<std::size_t>(rect.x.begin) * channels;
    const std::size_t count = static_cast<std::size_t>(rect.x.size()) * channels;
    std::uint8_t* const unpacked = unpacked_.take(2 * count).data();
    for (int y = rect.y.begin; y < rect.y.end; ++y) {
      const std::uint8_t* const row = &pixels_[pitch_ * static_cast<std::size_t>(y)];
      if (greatest_ != 255) unpack(row, first, count, wide, unpacked);
      out.put(samples, greatest_ == 255 ? row + first : unpacked, rect.x, y);
    }
  }

  void unpack(const std::uint8_t* row, std::size_t first, std::size_t count, bool wide,
              std::uint8_t* out) const {
    for (std::size_t i = first; i < first + count; ++i) {
      const std::uint32_t stored =
          bits_ == 16 ? (row[2 * i] * 256U) + row[(2 * i) + 1] : packed_sample(row, i, bits_);
      const std::uint16_t level = levels_[std::min(stored, greatest_)];
      if (wide) {
        std::memcpy(out, &level, sizeof level);
        out += sizeof level;
      } else {
        // In a PBM, 1 is black.
        *out++ = static_cast<std::uint8_t>(bilevel_ ? 1 - stored : level);
      }
    }
  }

  Bytes pixels_;
  std::size_t pitch_ = 0;
  unsigned bits_ = 8;
  std::uint32_t greatest_ = 255;
  bool bilevel_ = false;
  PixelType type_;
  std::vector<std::uint16_t> levels_;
  Buffer parsed_;
  Buffer unpacked_;
};

}  // namespace

const ImageFormat kinds::kPnm{
    .name = "PBM/PGM/PPM",
    .suffixes = {".pbm", ".pgm", ".ppm", ".pnm"},
    .recognises =
        [](std::string_view file) {
          return file.size() > 2 && file[0] == 'P' && file[1] >= '1' && file[1] <= '6' &&
                 (is_space(file[2]) || file[2] == '#');
        },
    .make = []() -> std::unique_ptr<ImageCodec> { return std::make_unique<PnmCodec>(); },
};

}  // namespace stoker
