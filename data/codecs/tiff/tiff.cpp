// TIFF and BigTIFF, through libtiff: the first page. Only the blocks that the window touches are
// decompressed, where a block is a tile or a strip.

#include "data/codecs/image/exif.hpp"
#include "data/codecs/image/image_format.hpp"
#include "data/codecs/tiff/tiff_directory.hpp"

#ifdef STOKER_WITH_TIFF
#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "base/system/faults.hpp"
#include "data/codecs/tiff/tiff_samples.hpp"
#endif

namespace stoker {

#ifdef STOKER_WITH_TIFF
namespace {

class TiffCodec final : public RowCodec {
 public:
  Extent open(Bytes file, const Limits& limits) override {
    // libtiff would silently ignore a tag whose value was cut off. Tags later than those checked
    // here do not affect the pixels.
    const TiffDirectory directory(text_of(file));
    if (!directory.is_whole_up_to(TIFFTAG_REFERENCEBLACKWHITE)) {
      throw BadData("the TIFF is cut short: it ends before its directory does");
    }
    // The decompressors' own tables fit in this, however low the limit.
    constexpr std::int64_t kTables = 1 << 20;
    reader_ = std::make_unique<TiffReader>(file, std::max(limits.sample_bytes, kTables));
    extent_ = checked_extent(reader_->tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH),
                             reader_->tag<std::uint32_t>(TIFFTAG_IMAGELENGTH), limits);
    stored_ = TiffSamples::of(*reader_, directory);
    choose_decompressor();
    measure_blocks(limits);
    check_blocks(text_of(file));
    return extent_;
  }

  [[nodiscard]] PixelType unchanged_type() const override { return stored_.samples.type; }
  [[nodiscard]] std::string damage() const override { return reader_->damage(); }

 private:
  [[nodiscard]] TIFF* tiff() const { return reader_->tiff(); }
  [[nodiscard]] bool tiled() const { return TIFFIsTiled(tiff()) != 0; }
  [[nodiscard]] int planes() const { return stored_.planar ? stored_.samples.type.channels : 1; }

  void choose_decompressor() {
    const auto compression = reader_->tag<std::uint16_t>(TIFFTAG_COMPRESSION);
    if (TIFFIsCODECConfigured(compression) == 0) {
      throw BadData(fmt::format("the TIFF has compression {}, which libtiff lacks", compression));
    }
    if (stored_.ycbcr && compression == COMPRESSION_JPEG && !stored_.planar && stored_.bits == 8) {
      reader_->check(TIFFSetField(tiff(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB) != 0);
      stored_.ycbcr = false;
    }
  }

  void measure_blocks(const Limits& limits) {
    auto width = static_cast<std::uint32_t>(extent_.width);
    auto height = std::min(reader_->tag<std::uint32_t>(TIFFTAG_ROWSPERSTRIP),
                           static_cast<std::uint32_t>(extent_.height));
    if (tiled()) {
      width = reader_->tag<std::uint32_t>(TIFFTAG_TILEWIDTH);
      height = reader_->tag<std::uint32_t>(TIFFTAG_TILELENGTH);
    }
    const std::uint64_t samples = stored_.planar ? 1 : static_cast<std::uint64_t>(stored_.stored);
    pitch_ = ((width * samples * stored_.bits) + 7) / 8;
    reader_->check(std::min(width, height) > 0 &&
                   std::cmp_less_equal(std::max(width, height), kMaxSide));
    const std::uint64_t bytes = height * (stored_.ycbcr ? std::uint64_t{4} * width
                                                        : pitch_ * static_cast<unsigned>(planes()));
    if (std::cmp_greater(bytes, limits.sample_bytes)) {
      throw BadData(
          fmt::format("a {} of the TIFF takes {} bytes, more than limits.sample_bytes ({})",
                      tiled() ? "tile" : "strip", bytes, limits.sample_bytes));
    }
    block_ = {static_cast<int>(width), static_cast<int>(height)};

    // Tiles are decompressed whole, however far they reach past the picture.
    const auto covered = [](std::int64_t side, int block) {
      return (side + block - 1) / block * block;
    };
    const std::int64_t pixels =
        covered(extent_.width, block_.width) * covered(extent_.height, block_.height);
    if (pixels / 4 > limits.image_pixels) {
      throw BadData(
          fmt::format("the TIFF's tiles hold {} pixels, far more than limits.image_pixels ({})",
                      pixels, limits.image_pixels));
    }
  }

  /// Whether each block ends in a code or a checksum, and so never in many zeros.
  [[nodiscard]] bool blocks_have_endings() const {
    const auto compression = reader_->tag<std::uint16_t>(TIFFTAG_COMPRESSION);
    return compression == COMPRESSION_LZW || compression == COMPRESSION_JPEG ||
           compression == COMPRESSION_DEFLATE || compression == COMPRESSION_ADOBE_DEFLATE;
  }

  void check_blocks(std::string_view file) const {
    std::uint64_t size = file.size();
    if (blocks_have_endings()) size = std::min(size, size - trailing_zeros(file) + kZeroedTail - 1);
    const std::uint32_t count = tiled() ? TIFFNumberOfTiles(tiff()) : TIFFNumberOfStrips(tiff());
    for (std::uint32_t block = 0; block < count; ++block) {
      const std::uint64_t offset = TIFFGetStrileOffset(tiff(), block);
      if (offset > size || TIFFGetStrileByteCount(tiff(), block) > size - offset) {
        throw BadData(fmt::format("the TIFF is cut short: it ends before {} {} of {} does",
                                  tiled() ? "tile" : "strip", block + 1, count));
      }
    }
  }

  void read(RowWriter out) override {
    errno = 0;
    const Rect rect = out.rect();
    const auto [width, height] = block_;
    for (int y = rect.y.begin / height * height; y < rect.y.end; y += height) {
      for (int x = rect.x.begin / width * width; x < rect.x.end; x += width) {
        const Rect block{{x, std::min(x + width, extent_.width)},
                         {y, std::min(y + height, extent_.height)}};
        const Rect shown{overlap(block.x, rect.x), overlap(block.y, rect.y)};
        if (stored_.ycbcr) {
          read_ycbcr(block, shown, out);
        } else {
          read_block(block, shown, out);
        }
      }
    }
  }

  /// Returns a zeroed buffer, because libtiff may leave the rest of a damaged block unwritten.
  std::uint8_t* cleared(std::size_t size) {
    return static_cast<std::uint8_t*>(std::memset(decoded_.take(size).data(), 0, size));
  }

  void read_block(Rect block, Rect shown, RowWriter& out) {
    const auto x = static_cast<std::uint32_t>(block.x.begin);
    const auto y = static_cast<std::uint32_t>(block.y.begin);
    const std::size_t size = pitch_ * static_cast<std::size_t>(block_.height);
    const auto planes = static_cast<std::uint16_t>(this->planes());
    std::uint8_t* const decoded = cleared(size * planes);
    for (std::uint16_t plane = 0; plane < planes; ++plane) {
      const auto read = tiled() ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
      const std::uint32_t number =
          tiled() ? TIFFComputeTile(tiff(), x, y, 0, plane) : TIFFComputeStrip(tiff(), y, plane);
      reader_->check(read(tiff(), number, decoded + (plane * size), static_cast<tmsize_t>(size)) >
                     0);
    }

    const auto pixel = static_cast<std::size_t>(stored_.samples.type.bytes());
    const auto first = static_cast<std::size_t>(shown.x.begin - block.x.begin);
    const auto count = static_cast<std::size_t>(shown.x.size());
    std::uint8_t* const unpacked = unpacked_.take(count * pixel).data();
    const bool plain = stored_.is_plain();
    for (int at = shown.y.begin; at < shown.y.end; ++at) {
      const std::uint8_t* row = decoded + (pitch_ * static_cast<std::size_t>(at - block.y.begin));
      for (std::uint16_t plane = 0; !plain && plane < planes; ++plane) {
        stored_.unpack(row + (plane * size), plane, first, count, unpacked);
      }
      out.put(stored_.samples, plain ? row + (first * pixel) : unpacked, shown.x, at);
    }
  }

  void read_ycbcr(Rect block, Rect shown, RowWriter& out) {
    static_assert(std::endian::native == std::endian::little, "red is libtiff's lowest byte");
    ImageView rgba{nullptr, block, 4};
    rgba.data = cleared(rgba.bytes());
    TIFFRGBAImage image{};
    std::array<char, 1024> refusal{};
    if (TIFFRGBAImageBegin(&image, tiff(), 1, refusal.data()) == 0) {
      throw BadData(fmt::format("the TIFF cannot be decoded: {}", refusal.data()));
    }
    image.orientation = image.req_orientation = ORIENTATION_TOPLEFT;
    image.col_offset = block.x.begin;
    image.row_offset = block.y.begin;
    const int done = TIFFRGBAImageGet(&image, reinterpret_cast<std::uint32_t*>(rgba.data),
                                      static_cast<std::uint32_t>(block.x.size()),
                                      static_cast<std::uint32_t>(block.y.size()));
    TIFFRGBAImageEnd(&image);
    reader_->check(done != 0);

    const auto count = static_cast<std::size_t>(shown.x.size());
    std::uint8_t* const rgb = unpacked_.take(3 * count).data();
    for (int y = shown.y.begin; y < shown.y.end; ++y) {
      const std::uint8_t* const row = rgba.at(shown.x.begin, y);
      for (std::size_t i = 0; i < count; ++i) std::memcpy(rgb + (3 * i), row + (4 * i), 3);
      out.put(stored_.samples, rgb, shown.x, y);
    }
  }

  std::unique_ptr<TiffReader> reader_;
  TiffSamples stored_;
  Extent extent_;
  Extent block_;
  std::size_t pitch_ = 0;  ///< The bytes in one row of a decompressed block.
  Buffer decoded_;
  Buffer unpacked_;
};

}  // namespace
#endif

const ImageFormat kinds::kTiff{
    .name = "TIFF",
    .suffixes = {".tif", ".tiff"},
    .recognises = TiffDirectory::has_signature,
#ifdef STOKER_WITH_TIFF
    .make = []() -> std::unique_ptr<ImageCodec> { return std::make_unique<TiffCodec>(); },
    .library =
        [] {
          const std::string_view banner = TIFFGetVersion();  // "LIBTIFF, Version 4.5.0\n..."
          const std::string_view line = banner.substr(0, banner.find('\n'));
          return fmt::format("libtiff {}", line.substr(line.rfind(' ') + 1));
        },
#endif
    .orientation = tiff_orientation,
    .always_upright = true,
    .package = "libtiff-dev",
};

}  // namespace stoker
