#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/buffer.hpp"
#include "core/image.hpp"
#include "stoker/pipeline.hpp"

namespace stoker {

/// One image format. An object decodes file after file, keeping its memory between them.
/// Every fault in a file is thrown as BadData, and leaves the object ready for the next `open`.
class ImageCodec {
 public:
  virtual ~ImageCodec() = default;

  /// Reads the headers, and checks that the file is not cut short and is within the limits.
  /// The bytes must stay valid until `decode` returns.
  virtual Extent open(Bytes file, const Limits& limits) = 0;

  /// The rectangle to decode, for exact pixels in `needed`: it covers `needed`, is inside the
  /// image, and is as small as the format makes worthwhile. `needed` is not empty.
  [[nodiscard]] virtual Rect widen(Rect needed) const = 0;

  /// Decodes, once after each `open`. `out.rect` came from `widen`; `out.channels` is 3 for
  /// Pillow's "RGB" or 1 for its "L". Writes all of `out`, and nothing outside it.
  virtual void decode(const ImageView& out) = 0;

  /// The first thing that was wrong with the file just decoded but did not stop the decoding.
  [[nodiscard]] virtual std::string damage() const = 0;
};

/// Chooses a codec by a file's content.
class ImageDecoder {
 public:
  ImageDecoder();

  /// Throws BadData, saying what the file looks like, if no codec reads it.
  ImageCodec& codec_for(Bytes file);

 private:
  std::vector<std::unique_ptr<ImageCodec>> codecs_;
};

/// Each as "JPEG (libjpeg-turbo 2.1.5)".
std::vector<std::string> codec_descriptions();

}  // namespace stoker
