#pragma once

#include <cstdint>
#include <span>

#include "base/tensor/buffer.hpp"
#include "pipeline/pixels/filter_rows.hpp"
#include "pipeline/pixels/pass.hpp"
#include "stoker/dtype.hpp"

namespace stoker {

/// Runs passes on the CPU, keeping its working memory between them.
class HostPass {
 public:
  /// Writes the part `out.rect` of a pass's output. `in` covers `input_of(pass, out.rect)`, and
  /// one byte after it can be read. Their `channels` count a pixel's bytes, which are elements of
  /// `dtype`. Unless those are 1 or 3 of uint8, the pass must only pick pixels. Throws BadData.
  void run(const Pass& pass, DType dtype, const ImageView& in, const ImageView& out);

 private:
  void blend(const Pass& pass, Rect shown, const ImageView& in, const ImageView& out);
  void pick(const Pass& pass, Rect shown, const ImageView& in, const ImageView& out);

  TapTable across_;
  TapTable down_;
  Buffer between_;
};

/// Writes an image in a batch's format, but with its own channels. Channel c's value v becomes
/// `lookup[256 * c + v]`.
void convert_pixels(const ImageView& image, const PixelFormat& format,
                    std::span<const std::uint32_t> lookup, std::uint8_t* out);

}  // namespace stoker
