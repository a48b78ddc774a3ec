#include "data/storage/inflate.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <new>
#include <utility>

#include "base/system/faults.hpp"
#include "base/text/text.hpp"

namespace stoker {
namespace {

constexpr std::uint64_t kInflateChunk = 128 << 10;

/// Any file may inflate to this size, whatever `limits.inflation`.
constexpr std::uint64_t kFreelyInflated = std::uint64_t{256} << 20;

/// tar pads its compressed output to a block with zeros. More zeros than this mean lost data.
constexpr std::uint64_t kMostGzipPadding = 10240;

}  // namespace

void inflate_all(ByteReader& packed, const Sink& sink) {
  constexpr int kEitherHeader = 32;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + kEitherHeader) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, ::inflateEnd);
  Buffer buffer;
  const MutableBytes out = buffer.take(kInflateChunk);
  std::uint64_t offset = 0;
  do {
    for (int status = Z_OK; status != Z_STREAM_END;) {
      if (stream.avail_in == 0) {
        const Bytes in = packed.at(offset, std::min(kInflateChunk, packed.size() - offset));
        stream.next_in = in.data();
        stream.avail_in = static_cast<uInt>(in.size());
      }
      stream.next_out = out.data();
      stream.avail_out = static_cast<uInt>(out.size());
      const uInt before = stream.avail_in;
      status = ::inflate(&stream, Z_NO_FLUSH);
      offset += before - stream.avail_in;
      if (status == Z_MEM_ERROR) throw std::bad_alloc();
      if (status == Z_BUF_ERROR) refuse_cut(packed, "compressed data", 0);
      if (status != Z_OK && status != Z_STREAM_END) {
        throw BadData(fmt::format("the compressed data is damaged before offset {}: {}", offset,
                                  stream.msg == nullptr ? "it needs a dictionary" : stream.msg));
      }
      sink(out.first(out.size() - stream.avail_out));
    }
    ::inflateReset(&stream);
    for (const std::uint64_t end = offset; offset < packed.size(); ++offset) {
      if ((stream.avail_in == 0 ? packed.at(offset, 1)[0] : *stream.next_in) != 0) break;
      stream.avail_in = 0;
      if (offset - end < kMostGzipPadding) continue;
      throw BadData(fmt::format(
          "the compressed data gives way to a long run of zeros at offset {} (copy it again)",
          end));
    }
  } while (offset < packed.size());
}

DataFile inflated(const DataFile& file, const Limits& limits, const Advance& advance,
                  const Sink& check_start) {
  const auto require_room = [&](std::uint64_t size) {
    if (size <= kFreelyInflated || std::cmp_less(size / file.size, limits.inflation)) return;
    throw BadData(fmt::format(
        "its {} inflate to more than {} and more than {} times as much (raise limits.inflation, or "
        "unpack the file)",
        format_bytes(file.size), format_bytes(kFreelyInflated), limits.inflation));
  };
  const auto make = [&](const Sink& sink, const Advance& working) {
    ByteReader packed(file, working);
    std::uint64_t size = 0;
    inflate_all(packed, [&](Bytes bytes) {
      if (size == 0 && check_start) check_start(bytes);
      require_room(size += bytes.size());
      sink(bytes);
    });
  };
  return cached_file(file, "inflated", advance, make);
}

DataFile inflated_if_gzip(const DataFile& file, const Limits& limits, const Advance& advance,
                          const Sink& check_start) {
  const bool gzip = ByteReader(file, advance).head(3) == "\x1f\x8b\x08";
  return gzip ? inflated(file, limits, advance, check_start) : file;
}

}  // namespace stoker
