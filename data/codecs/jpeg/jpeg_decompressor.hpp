#pragma once

#include <array>
#include <csetjmp>
#include <cstdio>
#include <string>

// After <cstdio>, which it needs but does not include.
#include <jpeglib.h>

#include "base/tensor/buffer.hpp"

namespace stoker {

/// Owns libjpeg's state, and turns its messages into return values and exceptions.
class JpegDecompressor {
 public:
  JpegDecompressor();
  JpegDecompressor(const JpegDecompressor&) = delete;
  JpegDecompressor& operator=(const JpegDecompressor&) = delete;
  ~JpegDecompressor() { jpeg_destroy_decompress(&state_); }

  /// Forgets the last file, and reads this one up to its first scan. Throws BadData.
  void open(Bytes file);

  /// Runs calls into libjpeg, and throws BadData if one fails. A failure leaves `calls` by longjmp,
  /// so nothing in it may have a destructor.
  template <class Calls>
  void run(const Calls& calls) {
    if (!attempt(calls)) throw_failure();
  }

  /// After the last row, reads on to the end marker. A failure there is only damage.
  void finish();

  [[nodiscard]] jpeg_decompress_struct& state() { return state_; }
  [[nodiscard]] const jpeg_decompress_struct& state() const { return state_; }

  /// The code of the file's SOF marker. Nothing in the state tells that a frame is lossless.
  [[nodiscard]] int frame_marker() const { return frame_marker_; }

  /// The bytes that libjpeg has not come to yet.
  [[nodiscard]] Bytes unread() const {
    return {state_.src->next_input_byte, state_.src->bytes_in_buffer};
  }

  /// libjpeg's first complaint about this file's pixels, or nothing.
  [[nodiscard]] std::string damage() const { return damage_.data(); }

 private:
  using Message = std::array<char, JMSG_LENGTH_MAX>;

  template <class Calls>
  bool attempt(const Calls& calls) {
    // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp): exceptions cannot cross libjpeg's C frames.
    if (setjmp(escape_) != 0) return false;
    calls();
    return true;
  }

  [[noreturn]] static void on_error(j_common_ptr state);
  static void on_message(j_common_ptr state, int level);
  [[nodiscard]] bool is_harmless_warning() const;
  [[noreturn]] void throw_failure() const;

  jpeg_decompress_struct state_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf escape_{};
  Bytes file_;
  int frame_marker_ = 0;
  Message failure_{};
  Message damage_{};
};

}  // namespace stoker
