#include "data/codecs/jpeg/jpeg_decompressor.hpp"

#include <fmt/core.h>
#include <jerror.h>

#include <algorithm>
#include <new>

#include "base/system/faults.hpp"

namespace stoker {

JpegDecompressor::JpegDecompressor() {
  state_.err = jpeg_std_error(&errors_);
  state_.client_data = this;
  errors_.error_exit = on_error;
  errors_.emit_message = on_message;
}

void JpegDecompressor::open(Bytes file) {
  file_ = file;
  damage_.front() = '\0';
  // jpeg_abort keeps the quantisation and Huffman tables, which a file that lacks its own would
  // then use. A new state costs a few small allocations, and can inherit nothing.
  jpeg_destroy_decompress(&state_);
  run([&] {
    jpeg_create_decompress(&state_);
    jpeg_mem_src(&state_, file.data(), file.size());
    jpeg_read_header(&state_, TRUE);
  });
}

void JpegDecompressor::finish() {
  const bool finished = attempt([&] { jpeg_finish_decompress(&state_); });
  if (!finished && damage_.front() == '\0') damage_ = failure_;
}

void JpegDecompressor::on_error(j_common_ptr state) {
  auto& self = *static_cast<JpegDecompressor*>(state->client_data);
  self.errors_.format_message(state, self.failure_.data());
  std::longjmp(self.escape_, 1);  // NOLINT(modernize-avoid-setjmp-longjmp): see `attempt`.
}

void JpegDecompressor::on_message(j_common_ptr state, int level) {
  auto& self = *static_cast<JpegDecompressor*>(state->client_data);
  if (self.errors_.msg_code == JTRC_SOF) self.frame_marker_ = self.errors_.msg_parm.i[0];
  if (level >= 0) return;  // A trace, not a warning.
  // Left alone, libjpeg would invent an end marker and fill the rest with gray.
  if (self.errors_.msg_code == JWRN_JPEG_EOF) on_error(state);
  if (self.damage_.front() == '\0' && !self.is_harmless_warning()) {
    self.errors_.format_message(state, self.damage_.data());
  }
}

bool JpegDecompressor::is_harmless_warning() const {
  switch (errors_.msg_code) {
    case JWRN_ADOBE_XFORM:
    case JWRN_JFIF_MAJOR:
    case JWRN_NOT_SEQUENTIAL: return true;
    case JWRN_EXTRANEOUS_DATA: {
      // Stray bytes among the headers touch no pixel, and some cameras pad a scan with zeros. Any
      // other bytes left over after a scan mean that the Huffman decoder lost synchronisation.
      if (state_.input_scan_number == 0) return true;
      const Bytes read = file_.first(file_.size() - unread().size());
      const auto count = std::min(static_cast<std::size_t>(errors_.msg_parm.i[0]), read.size());
      return std::ranges::all_of(read.last(count), [](std::uint8_t byte) { return byte == 0; });
    }
    default: return false;
  }
}

void JpegDecompressor::throw_failure() const {
  switch (errors_.msg_code) {
    case JERR_OUT_OF_MEMORY: throw std::bad_alloc();  // No fault of the file's.
    case JWRN_JPEG_EOF: throw BadData("the JPEG is cut short");
    case JERR_BAD_PRECISION:
      throw BadData(fmt::format("the JPEG has {}-bit samples, and only 8-bit ones are supported",
                                state_.data_precision));
    default: throw BadData(fmt::format("the JPEG cannot be decoded: {}", failure_.data()));
  }
}

}  // namespace stoker
