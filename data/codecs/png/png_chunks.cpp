#include "data/codecs/png/png_chunks.hpp"

#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <memory>
#include <new>
#include <vector>

#include "data/codecs/container.hpp"

namespace stoker {
namespace {

struct PngChunk {
  static constexpr std::size_t kFraming = 12;  ///< Its length, type and checksum.

  Bytes whole;

  [[nodiscard]] std::string_view type() const { return text_of(whole.subspan(4, 4)); }
  [[nodiscard]] Bytes data() const { return whole.subspan(8, whole.size() - kFraming); }

  [[nodiscard]] bool has_right_checksum() const {
    return libdeflate_crc32(0, &whole[4], whole.size() - 8) ==
           number_at(text_of(whole), whole.size() - 4, 4, std::endian::big);
  }

  /// The case of a type's letters says whether a decoder needs the chunk. The third is reserved.
  [[nodiscard]] bool is_metadata() const {
    const auto is_lower = [](char letter) { return letter >= 'a' && letter <= 'z'; };
    const auto is_upper = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
    const auto is_letter = [&](char letter) { return is_lower(letter) || is_upper(letter); };
    return std::ranges::all_of(type(), is_letter) && is_lower(type()[0]) && is_upper(type()[2]) &&
           type() != "tRNS";
  }
};

/// Calls `visit` for each whole chunk before the end chunk. Returns the rest of the file from that
/// chunk on, or nothing if it is not reached.
template <class Visit>
Bytes visit_png_chunks(Bytes file, const Visit& visit) {
  for (Bytes rest = file.subspan(kPngSignature.size()); rest.size() >= PngChunk::kFraming;) {
    if (PngChunk{rest}.type() == "IEND") return rest;
    const std::uint64_t size =
        PngChunk::kFraming + number_at(text_of(rest), 0, 4, std::endian::big);
    if (size > rest.size()) break;
    visit(PngChunk{rest.first(size)});
    rest = rest.subspan(size);
  }
  return {};
}

}  // namespace

PngChunks survey_png(Bytes file) {
  constexpr std::string_view kEnd{"\0\0\0\0IEND\xae\x42\x60\x82", PngChunk::kFraming};
  PngChunks chunks;
  bool is_past_pixels = false;
  const Bytes end = visit_png_chunks(file, [&](PngChunk chunk) {
    if (chunk.type() == "IDAT") {
      chunks.has_pixels = true;
      chunks.checksums_match &= chunk.has_right_checksum();
      chunks.is_orderly &= !is_past_pixels;
      chunks.stream_bytes += chunk.data().size();
    } else if (chunks.has_pixels) {
      is_past_pixels = true;
      chunks.is_orderly &= chunk.is_metadata() && chunk.has_right_checksum();
    }
  });
  chunks.has_end = !end.empty();
  chunks.is_orderly &= text_of(end).starts_with(kEnd);
  return chunks;
}

void copy_png_stream(Bytes file, MutableBytes out) {
  visit_png_chunks(file, [&](PngChunk chunk) {
    if (chunk.type() != "IDAT") return;
    // A mapped file may have changed since it was surveyed.
    const std::size_t count = std::min(chunk.data().size(), out.size());
    copy_bytes(chunk.data().first(count), out.data());
    out = out.subspan(count);
  });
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
  visit_png_chunks(file, [&](PngChunk chunk) {
    if (chunk.type() != "IDAT") return;
    stream.next_in = const_cast<Bytef*>(chunk.data().data());  // zlib only reads it.
    stream.avail_in = static_cast<uInt>(chunk.data().size());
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
