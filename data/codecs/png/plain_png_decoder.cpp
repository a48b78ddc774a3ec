#include "data/codecs/png/plain_png_decoder.hpp"

#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "base/tensor/shape.hpp"
#include "data/codecs/png/png_filters.hpp"

namespace stoker {
namespace {

/// libpng holds only two rows, however large the picture.
constexpr std::size_t kMostInflatedBytes = std::size_t{48} << 20U;

/// libpng is faster if it need read only one row in this many.
constexpr int kLeastShareOfRows = 4;

}  // namespace

PlainPngDecoder::PlainPngDecoder()
    : decompressor_(libdeflate_alloc_decompressor(), libdeflate_free_decompressor) {
  if (!decompressor_) throw std::bad_alloc();
}

bool PlainPngDecoder::decode(const PlainPng& png, RowWriter out) {
  const Rect window = out.rect();
  if (window.y.end < png.rows.size.height / kLeastShareOfRows) return false;
  const MutableBytes picture = inflate(png);
  if (picture.empty()) return false;
  const std::size_t pitch = png.rows.filtered_bytes(1);
  if (!unfilter_png({picture.data(), pitch, png.rows.step()}, window.y.end,
                    png.rows.bytes_of(window.x.end))) {
    return false;
  }
  for (int y = window.y.begin; y < window.y.end; ++y) {
    const std::uint8_t* const row = &picture[(to_size(y) * pitch) + 1];
    out.put(png.samples, samples_in(png, row, window.x, out.unchanged()), window.x, y);
  }
  return true;
}

MutableBytes PlainPngDecoder::inflate(const PlainPng& png) {
  const std::size_t bytes = png.rows.filtered_bytes(png.rows.size.height);
  if (std::max(bytes, png.stream_bytes) > kMostInflatedBytes) return {};
  const MutableBytes stream = stream_.take(png.stream_bytes);
  copy_png_stream(png.file, stream);
  const std::size_t pitch = png.rows.filtered_bytes(1);
  const MutableBytes room = picture_.take(pitch + bytes);
  std::ranges::fill(room.first(pitch), 0);
  const MutableBytes picture = room.subspan(pitch);
  return inflate(stream, picture) ? picture : MutableBytes{};
}

bool PlainPngDecoder::inflate(Bytes stream, MutableBytes picture) {
  if (strict_) {
    uLong used = stream.size();
    uLongf made = picture.size();
    return uncompress2(picture.data(), &made, stream.data(), &used) == Z_OK &&
           used == stream.size() && made == picture.size();
  }
  std::size_t used = 0;
  const libdeflate_result result =
      libdeflate_zlib_decompress_ex(decompressor_.get(), stream.data(), stream.size(),
                                    picture.data(), picture.size(), &used, nullptr);
  return result == LIBDEFLATE_SUCCESS && used == stream.size();
}

const std::uint8_t* PlainPngDecoder::samples_in(const PlainPng& png, const std::uint8_t* row,
                                                Interval x, bool unchanged) {
  const auto bits = static_cast<unsigned>(png.rows.bits);
  const std::uint8_t* const first = row + png.rows.bytes_of(x.begin);
  if (bits == 8) return first;
  const MutableBytes samples = samples_.take(to_size(x.size()) * to_size(png.samples.type.bytes()));
  if (bits == 16) {
    for (std::size_t at = 0; at < samples.size(); at += 2) {
      const auto value = static_cast<std::uint16_t>((256 * first[at]) + first[at + 1]);
      std::memcpy(&samples[at], &value, sizeof value);
    }
  } else {
    const unsigned stretch = png.stretch(unchanged);
    std::size_t index = to_size(x.begin);
    for (std::uint8_t& sample : samples) {
      sample = static_cast<std::uint8_t>(stretch * packed_sample(row, index++, bits));
    }
  }
  return samples.data();
}

}  // namespace stoker
