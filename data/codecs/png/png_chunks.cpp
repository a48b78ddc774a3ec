#include "data/codecs/png/png_chunks.hpp"

#include <zlib.h>

#include <memory>
#include <new>
#include <vector>

#include "data/codecs/container.hpp"

namespace stoker {
namespace {

/// Calls `visit(data, checked)` for each whole IDAT chunk, where `checked` is the chunk's type,
/// data and checksum. Returns whether the end chunk follows.
template <class Visit>
bool visit_png_data(Bytes file, const Visit& visit) {
  constexpr std::size_t kSignatureBytes = 8;
  constexpr std::size_t kFraming = 12;  // A chunk's length, type and checksum.
  for (std::size_t at = kSignatureBytes; at + kFraming <= file.size();) {
    const std::uint64_t size = number_at(as_text(file), at, 4, std::endian::big);
    const std::string_view type = as_text(file.subspan(at + 4, 4));
    if (type == "IEND") return true;
    if (size > file.size() - at - kFraming) break;
    if (type == "IDAT") visit(file.subspan(at + 8, size), file.subspan(at + 4, size + 8));
    at += kFraming + size;
  }
  return false;
}

}  // namespace

PngChunks survey_png(Bytes file) {
  PngChunks chunks;
  chunks.has_end = visit_png_data(file, [&](Bytes /*data*/, Bytes checked) {
    const std::size_t size = checked.size() - 4;
    chunks.has_pixels = true;
    if (crc32_z(0, checked.data(), size) !=
        number_at(as_text(checked), size, 4, std::endian::big)) {
      chunks.checksums_match = false;
    }
  });
  return chunks;
}

bool has_whole_png_stream(Bytes file, Extent extent) {
  // A pixel has 8 bytes at most, and a row of each of up to seven passes has one more.
  const auto most =
      ((8 * static_cast<uLong>(extent.width)) + 7) * static_cast<uLong>(extent.height);
  z_stream stream{};
  if (inflateInit(&stream) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, inflateEnd);
  std::vector<Bytef> discarded(std::size_t{1} << 16U);
  int status = Z_OK;
  visit_png_data(file, [&](Bytes data, Bytes /*checked*/) {
    stream.next_in = const_cast<Bytef*>(data.data());  // zlib only reads it.
    stream.avail_in = static_cast<uInt>(data.size());
    while (status == Z_OK && stream.avail_in > 0 && stream.total_out <= most) {
      stream.next_out = discarded.data();
      stream.avail_out = static_cast<uInt>(discarded.size());
      status = inflate(&stream, Z_NO_FLUSH);
    }
  });
  if (status == Z_MEM_ERROR) throw std::bad_alloc();  // No fault of the file's.
  return status == Z_STREAM_END;
}

}  // namespace stoker
