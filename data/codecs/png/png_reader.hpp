#pragma once

#include <png.h>

#include <array>
#include <csetjmp>
#include <string>

#include "base/tensor/buffer.hpp"

namespace stoker {

/// Owns libpng's state for one file, and turns its messages into return values and exceptions.
class PngReader {
 public:
  explicit PngReader(Bytes file);
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  /// Reads up to the pixels, skipping metadata. Throws BadData.
  void read_header();

  /// Runs calls into libpng, and throws BadData if one fails. A failure leaves `calls` by longjmp,
  /// so nothing in it may have a destructor.
  template <class Calls>
  void run(const Calls& calls) {
    if (!attempt(calls)) throw_failure();
  }

  /// After the last row, reads on to the end chunk. A failure is noted in `damage`, not thrown.
  void finish();

  [[nodiscard]] png_structp png() const { return png_; }
  [[nodiscard]] png_infop info() const { return info_; }

  /// libpng's first complaint about this file's pixels, or nothing.
  [[nodiscard]] std::string damage() const { return damage_.data(); }

 private:
  using Message = std::array<char, 200>;

  template <class Calls>
  bool attempt(const Calls& calls) {
    // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp): exceptions cannot cross libpng's C frames.
    if (setjmp(escape_) != 0) return false;
    calls();
    return true;
  }

  [[noreturn]] static void on_error(png_structp png, png_const_charp message);
  static void on_warning(png_structp png, png_const_charp message);
  static void on_read(png_structp png, png_bytep out, std::size_t size);
  [[noreturn]] void throw_failure() const;

  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  std::jmp_buf escape_{};
  Bytes unread_;
  Message failure_{};
  Message damage_{};
};

}  // namespace stoker
