// GIF, through giflib. An animation gives its first frame. That frame is always decoded to its end,
// since nothing else shows that it is whole.

#include "data/codecs/image/image_format.hpp"

#ifdef STOKER_WITH_GIF
#include <fmt/core.h>
#include <gif_lib.h>

#include <algorithm>
#include <new>
#include <span>

#include "base/system/faults.hpp"
#include "data/codecs/image/row_codec.hpp"
#endif

namespace stoker {

#ifdef STOKER_WITH_GIF
namespace {

/// Owns giflib's state for one file, and reads up to the pixels of its first frame. Throws BadData.
class GifReader {
 public:
  explicit GifReader(Bytes file) : unread_(file) {
    int error = 0;
    gif_.reset(DGifOpen(this, on_read, &error));
    if (!gif_) throw_failure(error);
    for (GifRecordType type = next_block(); type != IMAGE_DESC_RECORD_TYPE; type = next_block()) {
      if (type == TERMINATE_RECORD_TYPE) throw BadData("the GIF holds no picture");
      read_extension();
    }
    check(DGifGetImageDesc(gif_.get()));
  }
  GifReader(const GifReader&) = delete;
  GifReader& operator=(const GifReader&) = delete;
  ~GifReader() = default;

  [[nodiscard]] const GifFileType& header() const { return *gif_; }

  /// The first frame's transparent index, or else 0. Pillow fills the canvas with it.
  [[nodiscard]] std::uint8_t background() const { return background_; }

  /// Decodes the row that is stored next.
  void read_row(MutableBytes row) {
    check(DGifGetLine(gif_.get(), row.data(), static_cast<int>(row.size())));
  }

  /// After the last row, whether another block or the file's trailer follows.
  [[nodiscard]] bool is_at_block() const {
    return !unread_.empty() && text_of(unread_).substr(0, 1).find_first_of(",!;") == 0;
  }

  /// In place of reading rows, passes over the frame's codes up to the one that ends them.
  void find_end_code() {
    for (int code = 0; code != -1;) {
      if (DGifGetLZCodes(gif_.get(), &code) == GIF_ERROR) {
        throw BadData("the GIF is cut short: its first frame does not end");
      }
    }
  }

 private:
  struct Closer {
    void operator()(GifFileType* gif) const { DGifCloseFile(gif, nullptr); }
  };

  /// Skips stray bytes between blocks, as Pillow does.
  GifRecordType next_block() {
    GifRecordType type = UNDEFINED_RECORD_TYPE;
    while (DGifGetRecordType(gif_.get(), &type) == GIF_ERROR) {
      if (gif_->Error != D_GIF_ERR_WRONG_RECORD) throw_failure(gif_->Error);
    }
    return type;
  }

  void read_extension() {
    int code = 0;
    GifByteType* part = nullptr;  // Its size, and then its bytes.
    check(DGifGetExtension(gif_.get(), &code, &part));
    if (code == GRAPHICS_EXT_FUNC_CODE && part != nullptr && part[0] >= 4 && (part[1] & 1U) != 0) {
      background_ = part[4];
    }
    while (part != nullptr) check(DGifGetExtensionNext(gif_.get(), &part));
  }

  void check(int status) const {
    if (status == GIF_ERROR) throw_failure(gif_->Error);
  }

  [[noreturn]] void throw_failure(int error) const {
    if (ran_out_) throw BadData("the GIF is cut short");
    if (error == D_GIF_ERR_NOT_ENOUGH_MEM) throw std::bad_alloc();  // No fault of the file's.
    throw BadData("the GIF cannot be decoded: its first frame is damaged or cut short");
  }

  static int on_read(GifFileType* gif, GifByteType* out, int size) {
    auto& self = *static_cast<GifReader*>(gif->UserData);
    const auto wanted = static_cast<std::size_t>(size);
    self.ran_out_ = self.ran_out_ || wanted > self.unread_.size();
    if (self.ran_out_) return 0;
    copy_bytes(self.unread_.first(wanted), out);
    self.unread_ = self.unread_.subspan(wanted);
    return size;
  }

  Bytes unread_;
  bool ran_out_ = false;
  std::uint8_t background_ = 0;
  std::unique_ptr<GifFileType, Closer> gif_;
};

/// Pillow treats a file as gray if it has no palette, or if each entry is the gray of its own
/// index. That decides the colour of an index past the palette's end.
Samples gif_samples(const ColorMapObject* palette) {
  Samples samples{Samples::Model::gray};
  for (int index = 0; palette != nullptr && index < palette->ColorCount; ++index) {
    const auto [red, green, blue] = palette->Colors[index];
    samples.palette.at(static_cast<std::size_t>(index)) = {red, green, blue};
    if (red != index || green != index || blue != index) samples.model = Samples::Model::palette;
  }
  return samples;
}

/// The rows `first`, `first + step` and so on, which a frame stores one after another.
struct GifPass {
  int first;
  int step;
};

constexpr auto kGifInOrder = std::to_array<GifPass>({{0, 1}});
constexpr auto kGifInterlaced = std::to_array<GifPass>({{0, 8}, {4, 8}, {2, 4}, {1, 2}});

class GifCodec final : public RowCodec {
 public:
  Extent open(Bytes file, const Limits& limits) override {
    file_ = file;
    reader_ = std::make_unique<GifReader>(file);
    const GifFileType& gif = reader_->header();
    frame_ = {{gif.Image.Left, gif.Image.Left + gif.Image.Width},
              {gif.Image.Top, gif.Image.Top + gif.Image.Height}};
    if (frame_.empty()) throw BadData("the GIF's first frame is empty");
    // The canvas grows to hold a frame that reaches past it.
    return checked_extent(static_cast<std::uint32_t>(std::max(gif.SWidth, frame_.x.end)),
                          static_cast<std::uint32_t>(std::max(gif.SHeight, frame_.y.end)), limits);
  }

  [[nodiscard]] PixelType unchanged_type() const override { return {}; }

 private:
  void read(RowWriter out) override {
    const GifFileType& gif = reader_->header();
    const Samples samples =
        gif_samples(gif.Image.ColorMap != nullptr ? gif.Image.ColorMap : gif.SColorMap);
    out.fill_around(frame_, samples, reader_->background());

    const Interval shown = overlap(out.rect().x, frame_.x);
    const MutableBytes row = row_.take(static_cast<std::size_t>(frame_.x.size()));
    std::span<const GifPass> passes = kGifInOrder;
    if (gif.Image.Interlace) passes = kGifInterlaced;
    for (const GifPass& pass : passes) {
      for (int y = frame_.y.begin + pass.first; y < frame_.y.end; y += pass.step) {
        reader_->read_row(row);
        if (shown.empty() || !out.rect().y.contains(y)) continue;
        out.put(samples, row.data() + (shown.begin - frame_.x.begin), shown, y);
      }
    }
    // If no block follows, either the file lacks only its trailer, or its last pixels were decoded
    // from zeros. Looking for the end code tells which.
    if (!reader_->is_at_block()) GifReader(file_).find_end_code();
  }

  Bytes file_;
  std::unique_ptr<GifReader> reader_;
  Rect frame_;  ///< Where the first frame lies on the canvas.
  Buffer row_;
};

}  // namespace
#endif

const ImageFormat kinds::kGif{
    .name = "GIF",
    .suffixes = {".gif"},
    .signature = {0, "GIF8"},
    .recognises =
        [](std::string_view file) {
          return file.starts_with("GIF87a") || file.starts_with("GIF89a");
        },
#ifdef STOKER_WITH_GIF
    .make = []() -> std::unique_ptr<ImageCodec> { return std::make_unique<GifCodec>(); },
    .library =
        [] { return fmt::format("giflib {}.{}.{}", GIFLIB_MAJOR, GIFLIB_MINOR, GIFLIB_RELEASE); },
#endif
    .package = "libgif-dev",
};

}  // namespace stoker
