#pragma once

#include <cstdint>
#include <span>

#include "core/buffer.hpp"
#include "ops/filter_rows.hpp"
#include "ops/pass.hpp"

namespace stoker {

/// Runs passes on the CPU, keeping its working memory between them.
class HostPass {
 public:
  /// Writes the part `out.rect` of a pass's output. `in` covers `input_of(pass, out.rect)`, and
  /// one byte after it can be read.
  void run(const Pass& pass, const ImageView& in, const ImageView& out);

 private:
  TapTable across_;
  TapTable down_;
  Buffer between_;
};

/// Writes an image in a batch's format. Channel c's value v becomes `lookup[256 * c + v]`.
void convert_pixels(const ImageView& image, const PixelFormat& format,
                    std::span<const std::uint32_t> lookup, std::uint8_t* out);

}  // namespace stoker
