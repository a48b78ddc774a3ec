// Windows and OS/2 bitmaps. Only the window's bytes are read, unless the file is run-length coded.

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/system/faults.hpp"
#include "data/codecs/image/image_format.hpp"
#include "data/codecs/image/row_codec.hpp"

namespace stoker {
namespace {

enum Compression : std::uint8_t { kNone, kRuns8, kRuns4, kMasks };

constexpr std::size_t kFileHeader = 14;
constexpr std::size_t kOldestHeader = 12;

/// One channel of a 16-bit or 32-bit pixel.
class Mask {
 public:
  Mask() = default;
  explicit Mask(std::uint32_t mask) {
    if (mask == 0) return;
    shift_ = std::max(std::countr_zero(mask), 24 - std::countl_zero(mask));
    most_ = mask >> shift_;
    for (std::uint32_t level = 0; level <= most_; ++level) {
      levels_[level] = static_cast<std::uint8_t>(level * 255 / most_);
    }
  }

  std::uint8_t operator()(std::uint32_t pixel) const { return levels_[(pixel >> shift_) & most_]; }

 private:
  int shift_ = 0;
  std::uint32_t most_ = 0;
  std::array<std::uint8_t, 256> levels_{};
};

/// Expands run-length coding. Rows are numbered in the order that the file stores them.
/// Writes the palette indices in `out.rect`, which may be empty; pixels that the runs skip are 0.
/// `bits` is 4 or 8. Throws BadData if the runs end before the picture does, whatever `out.rect`.
void expand_runs(Bytes runs, unsigned bits, Extent extent, const ImageView& out) {
  enum Escape : std::uint8_t { end_of_row, end_of_picture, jump };
  const auto take = [&](std::size_t size) {
    if (size > runs.size()) throw BadData("the BMP is cut short: its runs end before its pixels");
    const Bytes taken = runs.first(size);
    runs = runs.subspan(size);
    return taken;
  };

  // `x` stops at the width until the row's end code, and pixels beyond the width are dropped.
  int x = 0;
  int y = 0;
  const auto emit = [&](int count, auto index_of) {
    const Interval shown = overlap({x, x + count}, out.rect.x);
    for (int at = shown.begin; out.rect.y.contains(y) && at < shown.end; ++at) {
      *out.at(at, y) = index_of(static_cast<std::size_t>(at - x));
    }
    x = std::min(x + count, extent.width);
  };

  std::fill_n(out.data, out.bytes(), 0);
  while (y < extent.height - 1 || (y == extent.height - 1 && x < extent.width)) {
    const Bytes code = take(2);
    if (code[0] != 0) {
      emit(code[0], [&](std::size_t i) { return packed_sample(&code[1], i % (8 / bits), bits); });
    } else if (code[1] == end_of_row) {
      x = 0;
      ++y;
    } else if (code[1] == end_of_picture) {
      return;
    } else if (code[1] == jump) {
      const Bytes by = take(2);
      x = std::min(x + by[0], extent.width);
      y += by[1];
    } else {
      const Bytes literal = take(std::size_t{(code[1] * bits) + 15} / 16 * 2);
      emit(code[1], [&](std::size_t i) { return packed_sample(literal.data(), i, bits); });
    }
  }
}

class BmpCodec final : public RowCodec {
 public:
  Extent open(Bytes file, const Limits& limits) override {
    file_ = text_of(file);
    const std::size_t header = field(kFileHeader, 4);
    if (file.size() >= kFileHeader + 4 && header != kOldestHeader &&
        (header < 40 || header > 124)) {
      throw BadData(fmt::format("the BMP has a header of {} bytes, of no known version", header));
    }
    if (file.size() < kFileHeader + std::max(header, kOldestHeader)) {
      throw BadData("the BMP is cut short: it ends in its header");
    }
    const bool oldest = header == kOldestHeader;
    const std::uint32_t height = oldest ? field(20, 2) : field(22, 4);
    top_first_ = static_cast<std::int32_t>(height) < 0;
    extent_ = checked_extent(field(18, oldest ? 2 : 4), top_first_ ? -height : height, limits);
    bits_ = field(oldest ? 24 : 28, 2);
    compression_ = oldest ? 0 : field(30, 4);
    check_coding();

    const std::size_t tables_end = bits_ <= 8 ? read_palette(header) : read_masks(header);
    // Some writers leave the offset out, or forget to count the palette in it.
    std::size_t offset = field(10, 4);
    if (offset == 0 || offset == kFileHeader + header) offset = tables_end;
    pixels_ = file.subspan(std::min(offset, file.size()));
    check_pixels();
    return extent_;
  }

  [[nodiscard]] PixelType unchanged_type() const override { return samples_.type; }

 private:
  [[nodiscard]] std::uint32_t field(std::size_t at, std::size_t size) const {
    return static_cast<std::uint32_t>(number_at(file_, at, size));
  }
  [[nodiscard]] bool has_runs() const { return compression_ == kRuns8 || compression_ == kRuns4; }
  [[nodiscard]] std::size_t row_bits() const {
    return static_cast<std::size_t>(extent_.width) * bits_;
  }
  [[nodiscard]] std::size_t pitch() const { return (row_bits() + 31) / 32 * 4; }

  void check_coding() const {
    const bool direct = bits_ == 16 || bits_ == 24 || bits_ == 32;
    const bool indexed = bits_ <= 8 && std::has_single_bit(bits_);
    if ((compression_ == kNone && (direct || indexed)) || (compression_ == kMasks && direct) ||
        (compression_ == kRuns8 && bits_ == 8) || (compression_ == kRuns4 && bits_ == 4)) {
      return;
    }
    throw BadData(fmt::format("the BMP has {}-bit pixels in compression {}, which is not supported",
                              bits_, compression_));
  }

  void check_pixels() const {
    if (has_runs()) {
      expand_runs(pixels_, bits_, extent_, {});
      return;
    }
    const std::size_t needed =
        (pitch() * static_cast<std::size_t>(extent_.height - 1)) + ((row_bits() + 7) / 8);
    if (pixels_.size() < needed) {
      throw BadData(fmt::format("the BMP is cut short: it has {} of {} bytes of pixels",
                                pixels_.size(), needed));
    }
  }

  /// Returns where the palette ends.
  std::size_t read_palette(std::size_t header) {
    const std::size_t entry = header == kOldestHeader ? 3 : 4;
    std::size_t colors = header == kOldestHeader ? 0 : field(46, 4);
    if (colors == 0) colors = std::size_t{1} << bits_;
    samples_ = {Samples::Model::palette};
    const std::size_t start = kFileHeader + header;
    for (std::size_t i = 0; i < std::min(colors, samples_.palette.size()); ++i) {
      const std::uint32_t color = field(start + (i * entry), 3);
      samples_.palette[i] = {static_cast<std::uint8_t>(color >> 16U),
                             static_cast<std::uint8_t>(color >> 8U),
                             static_cast<std::uint8_t>(color)};
    }
    return start + (colors * entry);
  }

  /// Returns where the masks end. They follow the shortest header, and are part of longer ones.
  std::size_t read_masks(std::size_t header) {
    std::array<std::uint32_t, 4> masks{0xff0000, 0xff00, 0xff, 0};
    if (bits_ == 16) masks = {0x7c00, 0x3e0, 0x1f, 0};
    if (compression_ == kMasks) {
      masks = {field(54, 4), field(58, 4), field(62, 4), header >= 56 ? field(66, 4) : 0};
      if (masks == decltype(masks){}) masks = {0xff0000, 0xff00, 0xff, 0xff000000};
      header = std::max<std::size_t>(header, 52);
    }
    for (std::size_t i = 0; i < masks.size(); ++i) masks_[i] = Mask(masks[i]);
    samples_ = {Samples::Model::rgb, {bits_ == 32 && masks[3] != 0 ? 4 : 3}};
    return kFileHeader + header;
  }

  void read(RowWriter out) override {
    const Rect rect = out.rect();
    const int height = extent_.height;
    const Interval rows =
        top_first_ ? rect.y : Interval{height - rect.y.end, height - rect.y.begin};
    ImageView window{nullptr, {rect.x, rows}, samples_.type.channels};
    window.data = unpacked_.take(has_runs() ? window.bytes() : window.pitch()).data();
    if (has_runs()) expand_runs(pixels_, bits_, extent_, window);
    for (int row = rows.begin; row < rows.end; ++row) {
      if (!has_runs())
        unpack(&pixels_[pitch() * static_cast<std::size_t>(row)], rect.x, window.data);
      out.put(samples_, has_runs() ? window.at(rect.x.begin, row) : window.data, rect.x,
              top_first_ ? row : height - 1 - row);
    }
  }

  void unpack(const std::uint8_t* row, Interval columns, std::uint8_t* out) const {
    const auto begin = static_cast<std::size_t>(columns.begin);
    const auto end = static_cast<std::size_t>(columns.end);
    const std::size_t size = bits_ / 8;
    if (bits_ == 8) {
      std::copy(row + begin, row + end, out);
    } else if (bits_ < 8) {
      for (std::size_t x = begin; x < end; ++x) *out++ = packed_sample(row, x, bits_);
    } else if (bits_ >= 24 && compression_ == kNone) {
      for (std::size_t at = begin * size; at < end * size; at += size) {
        *out++ = row[at + 2];
        *out++ = row[at + 1];
        *out++ = row[at];
      }
    } else {
      const auto masks = std::span(masks_).first(static_cast<std::size_t>(samples_.type.channels));
      for (std::size_t x = begin; x < end; ++x) {
        std::uint32_t pixel = 0;
        for (std::size_t i = 0; i < size; ++i)
          pixel |= std::uint32_t{row[(x * size) + i]} << (8 * i);
        for (const Mask& mask : masks) *out++ = mask(pixel);
      }
    }
  }

  std::string_view file_;
  Bytes pixels_;
  Extent extent_;
  bool top_first_ = false;
  unsigned bits_ = 0;
  unsigned compression_ = kNone;
  Samples samples_;
  std::array<Mask, 4> masks_;
  Buffer unpacked_;
};

}  // namespace

const ImageFormat kinds::kBmp{
    .name = "BMP",
    .suffixes = {".bmp"},
    .recognises = [](std::string_view file) { return file.starts_with("BM"); },
    .make = []() -> std::unique_ptr<ImageCodec> { return std::make_unique<BmpCodec>(); },
};

}  // namespace stoker
