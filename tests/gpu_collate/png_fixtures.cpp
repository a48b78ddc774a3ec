#include "tests/gpu_collate/png_fixtures.hpp"

#include <libdeflate.h>
#include <png.h>
#include <zlib.h>

#include <algorithm>
#include <csetjmp>
#include <string_view>

#include "base/tensor/shape.hpp"
#include "data/codecs/container.hpp"

namespace test {
namespace {

using Octets = std::vector<std::uint8_t>;
using stoker::Bytes;
using stoker::to_size;

void put_big(std::uint64_t number, std::uint8_t* to) {
  for (unsigned i = 0; i < 4; ++i) to[i] = static_cast<std::uint8_t>(number >> (24 - (8 * i)));
}

void add_chunk(Octets& file, std::string_view type, Bytes data) {
  file.resize(file.size() + 4);
  put_big(data.size(), &file[file.size() - 4]);
  file.insert(file.end(), type.begin(), type.end());
  file.insert(file.end(), data.begin(), data.end());
  file.resize(file.size() + 4);
}

/// Calls `visit(type, its place in the file, size of its data)` for each whole chunk.
template <class Visit>
void each_chunk(Bytes file, const Visit& visit) {
  for (std::size_t at = 8; at + 12 <= file.size();) {
    const std::size_t size = stoker::number_at(stoker::text_of(file), at, 4, std::endian::big);
    if (at + 12 + size > file.size()) return;
    visit(stoker::text_of(file.subspan(at + 4, 4)), at + 8, size);
    at += 12 + size;
  }
}

/// Any bytes are a picture once they are unfiltered, so nothing here needs to filter.
Octets filtered_picture(const PngFixture& fixture, std::mt19937& random) {
  const int samples = std::array{1, 0, 3, 1, 2, 0, 4}.at(to_size(fixture.pixel.colour_type));
  const std::size_t pitch =
      1 + to_size(((fixture.extent.width * samples * fixture.pixel.bits) + 7) / 8);
  Octets bytes(pitch * to_size(fixture.extent.height), 3);
  for (std::size_t at = 0; at < bytes.size() && fixture.texture != Texture::flat;) {
    const std::size_t dice = random();
    if (fixture.texture == Texture::patches && at > 0 && dice % 3 == 0) {
      const std::size_t back =
          1 + (random() % std::min<std::size_t>(at, dice % 2 == 0 ? 4 : 32768));
      for (const std::size_t end = std::min(bytes.size(), at + (dice % 700)); at < end; ++at) {
        bytes[at] = bytes[at - back];
      }
    } else if (fixture.texture == Texture::photo && dice % 512 != 0) {
      bytes[at++] = static_cast<std::uint8_t>((dice >> 9U) % 16 - ((dice >> 13U) % 16));
    } else {
      bytes[at++] = static_cast<std::uint8_t>(dice >> 9U);
    }
  }
  for (std::size_t at = 0; at < bytes.size(); at += pitch) {
    const bool mixes = fixture.filter == PngFixture::kMixedFilters;
    bytes[at] = static_cast<std::uint8_t>(mixes ? random() % 5 : to_size(fixture.filter));
  }
  return bytes;
}

Octets deflated(Octets bytes, const PngFixture& fixture) {
  const std::size_t piece = fixture.flush_bytes == 0 ? bytes.size() : fixture.flush_bytes;
  Octets stream((2 * bytes.size()) + (16 * (bytes.size() / piece)) + 100);
  if (fixture.deflater == Deflater::optimiser) {
    libdeflate_compressor* const compressor = libdeflate_alloc_compressor(12);
    stream.resize(libdeflate_zlib_compress(compressor, bytes.data(), bytes.size(), stream.data(),
                                           stream.size()));
    libdeflate_free_compressor(compressor);
    return stream;
  }
  constexpr std::array<std::array<int, 3>, kDeflaters - 1> kSettings{{{6, 8, Z_FILTERED},
                                                                      {6, 9, Z_DEFAULT_STRATEGY},
                                                                      {1, 8, Z_RLE},
                                                                      {0, 8, Z_DEFAULT_STRATEGY},
                                                                      {3, 8, Z_FIXED},
                                                                      {1, 8, Z_HUFFMAN_ONLY}}};
  const auto [level, memory, strategy] = kSettings.at(static_cast<std::size_t>(fixture.deflater));
  z_stream state{};
  deflateInit2(&state, level, Z_DEFLATED, 15, memory, strategy);
  state.next_out = stream.data();
  state.avail_out = static_cast<uInt>(stream.size());
  for (std::size_t at = 0; at < bytes.size(); at += piece) {
    state.next_in = &bytes[at];
    state.avail_in = static_cast<uInt>(std::min(piece, bytes.size() - at));
    deflate(&state, at + piece < bytes.size() ? Z_SYNC_FLUSH : Z_FINISH);
  }
  stream.resize(state.total_out);
  deflateEnd(&state);
  return stream;
}

/// If the stream still inflates, makes its checksum that of what it now gives.
void mend_adler(Octets& file) {
  std::vector<std::size_t> places;
  Octets stream;
  each_chunk(file, [&](std::string_view type, std::size_t at, std::size_t size) {
    for (; type == "IDAT" && size > 0; --size, ++at) {
      places.push_back(at);
      stream.push_back(file[at]);
    }
  });
  if (stream.size() < 7) return;
  Octets inflated((16 * stream.size()) + (1U << 15U));
  uLongf size = inflated.size();
  uncompress(inflated.data(), &size, stream.data(), stream.size());
  std::array<std::uint8_t, 4> adler{};
  put_big(adler32_z(1, inflated.data(), size), adler.data());
  for (std::size_t i = 0; i < 4; ++i) file[places[places.size() - 4 + i]] = adler.at(i);
}

}  // namespace

void mend_png_crcs(Octets& file) {
  each_chunk(file, [&](std::string_view /*type*/, std::size_t at, std::size_t size) {
    put_big(crc32_z(0, &file[at - 4], size + 4), &file[at + size]);
  });
}

Octets make_png(const PngFixture& fixture) {
  std::mt19937 random(to_size(fixture.extent.width + (1000 * fixture.extent.height)));
  Octets file{0x89, 'P', 'N', 'G', '\r', '\n', 0x1a, '\n'};
  Octets header(13);
  put_big(to_size(fixture.extent.width), header.data());
  put_big(to_size(fixture.extent.height), &header[4]);
  header[8] = static_cast<std::uint8_t>(fixture.pixel.bits);
  header[9] = static_cast<std::uint8_t>(fixture.pixel.colour_type);
  add_chunk(file, "IHDR", header);
  if (fixture.pixel.colour_type == 3) {
    Octets palette(3 * (1 + (random() % (1U << to_size(fixture.pixel.bits)))));
    std::ranges::generate(palette, [&] { return static_cast<std::uint8_t>(random()); });
    add_chunk(file, "PLTE", palette);
    if (random() % 2 == 0) add_chunk(file, "tRNS", Octets{7});
  }
  const Octets stream = deflated(filtered_picture(fixture, random), fixture);
  for (std::size_t at = 0; at < stream.size(); at += fixture.chunk_bytes) {
    add_chunk(file, "IDAT",
              Bytes(stream).subspan(at, std::min(fixture.chunk_bytes, stream.size() - at)));
  }
  if (random() % 2 == 0) add_chunk(file, "tEXt", Octets{'a', 0, 'b'});
  add_chunk(file, "IEND", {});
  mend_png_crcs(file);
  return file;
}

Octets png_with_forbidden_code() {
  constexpr std::size_t kHeaderEnd = 33;
  Octets file = make_png({{258, 1}, {0, 8}});
  file.resize(kHeaderEnd);
  add_chunk(file, "IDAT", Octets{0x78, 0x01, 0x63, 0x18, 0x03, 0x00, 0x01, 0x03, 0x00, 0x01});
  add_chunk(file, "IEND", {});
  mend_png_crcs(file);
  return file;
}

PngFixture random_png(std::mt19937& random, int longest_side) {
  const auto from = [&](int least, int most) {
    return std::uniform_int_distribution(least, most)(random);
  };
  return {.extent = {from(1, longest_side), from(1, longest_side)},
          .pixel = kPngPixels.at(random() % kPngPixels.size()),
          .texture = static_cast<Texture>(from(0, 3)),
          .deflater = static_cast<Deflater>(from(0, kDeflaters - 1)),
          .filter = std::min(from(0, 9), PngFixture::kMixedFilters),
          .chunk_bytes = to_size(from(0, 3) == 0 ? from(1, 300) : 8192),
          .flush_bytes = to_size(from(0, 3) == 0 ? longest_side * longest_side / from(1, 3) : 0)};
}

void damage_png(Octets& file, std::mt19937& random) {
  constexpr std::string_view kData = "IDAT";
  const std::size_t stream = stoker::text_of(file).find(kData) + kData.size();
  for (auto changes = 1 + (random() % 4 == 0 ? random() % 4 : 0); changes > 0; --changes) {
    // The first block's header gets more than its share.
    const std::size_t least = random() % 8 == 0 || stream >= file.size() ? 0 : stream;
    const std::size_t reach =
        std::min<std::size_t>(file.size() - least, random() % 4 == 0 ? 60 : SIZE_MAX);
    const auto at = file.begin() + static_cast<std::ptrdiff_t>(least + (random() % reach));
    const auto byte = static_cast<std::uint8_t>(random());
    const auto run = std::min<std::ptrdiff_t>(1 + (byte % 40), file.end() - at - 1);
    switch (random() % 20) {
      case 0: file.insert(at, byte); break;
      case 1: file.erase(at, at + run); break;
      case 2: std::fill_n(at, run, byte % 2 == 0 ? 0 : 0xff); break;
      case 3:
      case 4:
      case 5: *at = byte; break;
      default: *at ^= static_cast<std::uint8_t>(1U << (byte % 8U));
    }
  }
  if (random() % 2 == 0) mend_adler(file);
  if (random() % 10 != 0) mend_png_crcs(file);
}

std::optional<Octets> rgb_by_libpng(Bytes file, stoker::Rect window) {
  bool has_warned = false;
  png_structp png = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, &has_warned,
      [](png_structp reader, const char* /*message*/) { png_longjmp(reader, 1); },
      [](png_structp reader, const char* /*message*/) {
        *static_cast<bool*>(png_get_error_ptr(reader)) = true;
      });
  png_infop info = png_create_info_struct(png);
  png_set_read_fn(png, &file, [](png_structp reader, png_bytep out, std::size_t size) {
    Bytes& unread = *static_cast<Bytes*>(png_get_io_ptr(reader));
    if (size > unread.size()) png_error(reader, "");
    stoker::copy_bytes(unread.first(size), out);
    unread = unread.subspan(size);
  });
  png_set_option(png, PNG_MAXIMUM_INFLATE_WINDOW, PNG_OPTION_ON);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  Octets row;
  Octets pixels;
  const auto read = [&] {
    // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp): libpng has no other way to fail.
    if (setjmp(png_jmpbuf(png)) != 0) return false;
    png_read_info(png, info);
    has_warned = false;
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    png_read_update_info(png, info);
    row.resize(png_get_rowbytes(png, info));
    for (int y = 0; y < window.y.end; ++y) {
      png_read_row(png, row.data(), nullptr);
      if (y < window.y.begin) continue;
      pixels.insert(pixels.end(), row.data() + (3 * to_size(window.x.begin)),
                    row.data() + (3 * to_size(window.x.end)));
    }
    if (to_size(window.y.end) == png_get_image_height(png, info)) png_read_end(png, nullptr);
    return true;
  };
  const bool has_read = read();
  png_destroy_read_struct(&png, &info, nullptr);
  return has_read && !has_warned ? std::optional(pixels) : std::nullopt;
}

}  // namespace test
