#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/tensor/buffer.hpp"
#include "base/tensor/image.hpp"
#include "pipeline/pixels/packed_image.hpp"
#include "stoker/dtype.hpp"
#include "stoker/pipeline.hpp"

namespace stoker {

/// A pixel as a file holds it: 1 to 4 channels of uint8 or uint16. A TIFF may also hold one channel
/// of int16, int32 or float32.
struct PixelType {
  int channels = 1;
  DType dtype = DType::uint8;

  [[nodiscard]] int bytes() const { return channels * static_cast<int>(size_of(dtype)); }
};

/// What the GPU is to make of a file.
struct PackRequest {
  Rect window;

  /// If set, a file in which `decode` would notice damage must not be packed, or must be rejected.
  bool strict = false;

  /// Whether it stands in for `decode_unchanged`. The pixels are then uint8 of 1 or 3 channels.
  bool unchanged = false;
};

/// One image format. An object decodes file after file, keeping its memory between them.
/// Every fault in a file is thrown as BadData, and leaves the object ready for the next `open`.
class ImageCodec {
 public:
  virtual ~ImageCodec() = default;

  /// Before `open`. If set, it must not use a faster library that overlooks some damage.
  virtual void set_strict(bool /*strict*/) {}

  /// Reads the headers, and checks that the file is within the limits. If it is cut short, this or
  /// `decode` throws, whatever the window. The bytes must stay valid until `decode` returns.
  virtual Extent open(Bytes file, const Limits& limits) = 0;

  /// After `open`, what `decode_unchanged` would give.
  [[nodiscard]] virtual PixelType unchanged_type() const = 0;

  /// The rectangle to decode, for exact pixels in `needed`: it covers `needed`, is inside the
  /// image, and is as small as the format makes worthwhile. `needed` is not empty.
  [[nodiscard]] virtual Rect widen(Rect needed) const = 0;

  /// Decodes, once after each `open`. `out.rect` came from `widen`; `out.channels` is 3 for
  /// Pillow's "RGB" or 1 for its "L". Writes all of `out`, and nothing outside it.
  virtual void decode(const ImageView& out) = 0;

  /// In place of `decode`: the numbers of `numpy.asarray(Image.open(file))`, so palette indices and
  /// alpha are kept, and so are 16 bits. `out.channels` counts a pixel's bytes, and is
  /// `unchanged_type().bytes()`. Numbers are in the host's byte order; `out` need not be aligned.
  virtual void decode_unchanged(const ImageView& out) = 0;

  /// After `open`, how the file can be packed for the GPU. None unless a GPU can decode it.
  /// This only looks at headers, since `decode` may still follow.
  virtual std::optional<Packing> open_packing(const PackRequest& /*request*/) {
    return std::nullopt;
  }

  /// After `open_packing`, in place of `decode`: writes a packed image, from which the GPU decodes
  /// the window. Returns false if the file turns out not to be one that the GPU can decode.
  virtual bool pack(MutableBytes /*out*/) { return false; }

  /// The first thing that was wrong with the file just decoded but did not stop the decoding.
  [[nodiscard]] virtual std::string damage() const = 0;
};

class UprightCodec;

/// What to do about a file's orientation. A TIFF's is always applied, as Pillow applies it.
enum class Exif : std::uint8_t { ignore, apply };

/// Chooses a codec by a file's content.
class ImageDecoder {
 public:
  ImageDecoder();
  ~ImageDecoder();

  /// Throws BadData, saying what the file looks like, if no codec reads it. The codec is for
  /// this file only. With `Exif::apply`, its sizes and windows are those of the upright picture.
  ImageCodec& codec_for(Bytes file, Exif exif = Exif::ignore, bool strict = false);

 private:
  std::vector<std::unique_ptr<ImageCodec>> codecs_;
  std::unique_ptr<UprightCodec> upright_;
};

/// The image and audio formats that this build reads, each as "JPEG (libjpeg-turbo 2.1.5)".
std::vector<std::string> codec_descriptions();

}  // namespace stoker
