#include "data/codecs/png/png_reader.hpp"

#include <fmt/core.h>

#include <cstring>
#include <new>
#include <span>
#include <string_view>

#include "base/system/faults.hpp"

namespace stoker {
namespace {

/// Copies without allocating, since nothing may be thrown through libpng.
void keep(std::string_view message, std::span<char> kept) {
  kept[message.copy(kept.data(), kept.size() - 1)] = '\0';
}

}  // namespace

PngReader::PngReader(Bytes file) : unread_(file) {
  attempt([&] {
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, on_warning);
    info_ = png_create_info_struct(png_);
  });
  if (info_ == nullptr) {
    png_destroy_read_struct(&png_, nullptr, nullptr);
    throw std::bad_alloc();
  }
}

void PngReader::read_header() {
  run([&] {
    png_set_read_fn(png_, this, on_read);
    // The pipeline's limits replace libpng's. A skipped chunk takes no memory, however large.
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_chunk_malloc_max(png_, 0);
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    // Pillow minds neither a window that zlib's header understates, nor an index with no colour.
    png_set_option(png_, PNG_MAXIMUM_INFLATE_WINDOW, PNG_OPTION_ON);
    png_set_check_for_invalid_index(png_, 0);
    png_read_info(png_, info_);
    // `survey_png` has checked the pixels' checksums.
    png_set_crc_action(png_, PNG_CRC_QUIET_USE, PNG_CRC_NO_CHANGE);
  });
  damage_.front() = '\0';  // Warnings about metadata don't count as damage.
}

void PngReader::finish() {
  const bool finished = attempt([&] { png_read_end(png_, nullptr); });
  if (!finished && damage_.front() == '\0') damage_ = failure_;
}

void PngReader::on_error(png_structp png, png_const_charp message) {
  auto& self = *static_cast<PngReader*>(png_get_error_ptr(png));
  keep(message, self.failure_);
  std::longjmp(self.escape_, 1);  // NOLINT(modernize-avoid-setjmp-longjmp): see `attempt`.
}

void PngReader::on_warning(png_structp png, png_const_charp message) {
  auto& self = *static_cast<PngReader*>(png_get_error_ptr(png));
  if (self.damage_.front() == '\0') keep(message, self.damage_);
}

void PngReader::on_read(png_structp png, png_bytep out, std::size_t size) {
  Bytes& unread = static_cast<PngReader*>(png_get_io_ptr(png))->unread_;
  if (size > unread.size()) png_error(png, "it is cut short");
  std::memcpy(out, unread.data(), size);
  unread = unread.subspan(size);
}

void PngReader::throw_failure() const {
  const std::string_view failure = failure_.data();
  if (failure == "Out of memory") throw std::bad_alloc();  // No fault of the file's.
  throw BadData(fmt::format("the PNG cannot be decoded: {}", failure));
}

}  // namespace stoker
