#include "bench/yardsticks/libjpeg_decoder.hpp"

#include <stdexcept>

#include "bench/yardsticks/crop_window.hpp"

namespace stoker::yardstick {

// NOLINTBEGIN(modernize-avoid-setjmp-longjmp): exceptions cannot cross libjpeg's C frames.
LibjpegDecoder::LibjpegDecoder(unsigned seed) : random_(seed) {
  decompress_.err = jpeg_std_error(&errors_);
  decompress_.client_data = this;
  errors_.output_message = [](j_common_ptr) {};
  errors_.error_exit = [](j_common_ptr info) {
    std::longjmp(static_cast<LibjpegDecoder*>(info->client_data)->on_error_, 1);
  };
  if (setjmp(on_error_) != 0) throw std::runtime_error("libjpeg could not make a decoder");
  jpeg_create_decompress(&decompress_);
}

LibjpegDecoder::~LibjpegDecoder() { jpeg_destroy_decompress(&decompress_); }

bool LibjpegDecoder::decode_crop(ByteView file) {
  if (setjmp(on_error_) != 0) return false;
  decode_or_jump(file);
  return true;
}

void LibjpegDecoder::decode_or_jump(ByteView file) {
  jpeg_abort_decompress(&decompress_);  // The previous file was left after its window's last row.
  jpeg_mem_src(&decompress_, file.data(), file.size());
  jpeg_read_header(&decompress_, TRUE);
  decompress_.out_color_space = JCS_RGB;
  jpeg_start_decompress(&decompress_);

  const Window window = draw_crop_window(static_cast<int>(decompress_.output_width),
                                         static_cast<int>(decompress_.output_height), random_);
  auto left = static_cast<JDIMENSION>(window.left);
  auto width = static_cast<JDIMENSION>(window.width);
  const auto height = static_cast<JDIMENSION>(window.height);
  jpeg_crop_scanline(&decompress_, &left, &width);  // Widens the window to a block boundary.
  jpeg_skip_scanlines(&decompress_, static_cast<JDIMENSION>(window.top));

  const std::size_t stride = std::size_t{width} * 3;
  if (pixels_.size() < stride * height) pixels_.resize(stride * height);
  rows_.resize(height);
  for (std::size_t row = 0; row < height; ++row) rows_[row] = pixels_.data() + row * stride;

  // A memory source never suspends, so each call makes progress or jumps.
  for (JDIMENSION done = 0; done < height;) {
    done += jpeg_read_scanlines(&decompress_, rows_.data() + done, height - done);
  }
}
// NOLINTEND(modernize-avoid-setjmp-longjmp)

}  // namespace stoker::yardstick
