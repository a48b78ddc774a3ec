#ifdef STOKER_WITH_TIFF

#include "data/codecs/tiff/tiff_reader.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <new>

#include "base/system/faults.hpp"
#include "data/codecs/container.hpp"

namespace stoker {

TiffReader::TiffReader(Bytes file, std::int64_t most_bytes) : file_(file) {
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), most_bytes);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, this);
  const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
  const auto close = [](thandle_t) { return 0; };
  const auto unmap = [](thandle_t, void*, toff_t) {};
  errno = 0;
  tiff_ = TIFFClientOpenExt("TIFF", "r", this, on_read, write, on_seek, close, on_size, on_map,
                            unmap, options.get());
  check(tiff_ != nullptr);
  damage_.front() = failure_.front() = '\0';  // Warnings about metadata don't count as damage.
}

void TiffReader::check(bool succeeded) const {
  if (succeeded) return;
  if (out_of_memory_) throw std::bad_alloc();  // No fault of the file's.
  const char* const reason = failure_.front() != '\0' ? failure_.data() : "it is damaged";
  throw BadData(fmt::format("the TIFF cannot be decoded: {}", reason));
}

int TiffReader::on_error(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                         va_list arguments) {
  auto& reader = *static_cast<TiffReader*>(self);
  reader.out_of_memory_ = reader.out_of_memory_ || errno == ENOMEM;
  std::vsnprintf(reader.failure_.data(), reader.failure_.size(), format, arguments);
  if (reader.damage_.front() == '\0') reader.damage_ = reader.failure_;
  return 1;
}

int TiffReader::on_warning(TIFF* /*tiff*/, void* self, const char* module, const char* format,
                           va_list arguments) {
  // These two only warn that an intact file uses an outdated compression.
  const std::string_view from = module ? module : "";
  if (from == "LZWPreDecode" || from == "OJPEGSetupDecode") return 1;
  Message& damage = static_cast<TiffReader*>(self)->damage_;
  if (damage.front() == '\0') std::vsnprintf(damage.data(), damage.size(), format, arguments);
  return 1;
}

tmsize_t TiffReader::on_read(thandle_t self, void* out, tmsize_t size) {
  auto& reader = *static_cast<TiffReader*>(self);
  const std::size_t copied = part_of(text_of(reader.file_), reader.position_)
                                 .copy(static_cast<char*>(out), static_cast<std::size_t>(size));
  reader.position_ += copied;
  return static_cast<tmsize_t>(copied);
}

toff_t TiffReader::on_seek(thandle_t self, toff_t offset, int whence) {
  auto& reader = *static_cast<TiffReader*>(self);
  if (whence == SEEK_CUR) offset += reader.position_;
  if (whence == SEEK_END) offset += reader.file_.size();
  return reader.position_ = offset;
}

toff_t TiffReader::on_size(thandle_t self) { return static_cast<TiffReader*>(self)->file_.size(); }

int TiffReader::on_map(thandle_t self, void** data, toff_t* size) {
  // libtiff only reads what it maps, and so decodes without a copy.
  const Bytes file = static_cast<TiffReader*>(self)->file_;
  *data = const_cast<std::uint8_t*>(file.data());
  *size = file.size();
  return 1;
}

}  // namespace stoker

#endif
