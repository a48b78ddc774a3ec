#pragma once

#include <tiffio.h>

#include <array>
#include <cstdarg>
#include <string>

#include "base/tensor/buffer.hpp"

namespace stoker {

/// Owns libtiff's state for one file, and turns its messages into return values and exceptions.
class TiffReader {
 public:
  /// Reads the first directory. libtiff may take no more than `most_bytes` at once. Throws BadData.
  TiffReader(Bytes file, std::int64_t most_bytes);
  TiffReader(const TiffReader&) = delete;
  TiffReader& operator=(const TiffReader&) = delete;
  ~TiffReader() { TIFFClose(tiff_); }

  [[nodiscard]] TIFF* tiff() const { return tiff_; }

  /// A tag of one number, or its default, or else 0. `T` must be the type that libtiff gives it.
  template <class T>
  [[nodiscard]] T tag(std::uint32_t name) const {
    T value = 0;
    TIFFGetFieldDefaulted(tiff_, name, &value);
    return value;
  }

  /// Throws BadData, with libtiff's reason, unless a call into it has succeeded.
  void check(bool succeeded) const;

  /// libtiff's first complaint about this file's pixels, or nothing.
  [[nodiscard]] std::string damage() const { return damage_.data(); }

 private:
  using Message = std::array<char, 200>;

  static int on_error(TIFF* tiff, void* self, const char* module, const char* format,
                      va_list arguments);
  static int on_warning(TIFF* tiff, void* self, const char* module, const char* format,
                        va_list arguments);
  static tmsize_t on_read(thandle_t self, void* out, tmsize_t size);
  static toff_t on_seek(thandle_t self, toff_t offset, int whence);
  static toff_t on_size(thandle_t self);
  static int on_map(thandle_t self, void** data, toff_t* size);

  Bytes file_;
  toff_t position_ = 0;
  TIFF* tiff_ = nullptr;
  Message failure_{};
  Message damage_{};
  bool out_of_memory_ = false;
};

}  // namespace stoker
