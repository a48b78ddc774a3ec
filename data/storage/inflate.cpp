#include "data/storage/inflate.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <new>
#include <utility>

#include "base/system/faults.hpp"
#include "base/system/log.hpp"
#include "base/text/text.hpp"
#include "data/storage/unpacking_file.hpp"
#include "data/storage/zstd.hpp"

namespace stoker {
namespace {

constexpr std::uint64_t kInflateChunk = 128 << 10;

/// Any file may inflate to this size, whatever `limits.inflation`.
constexpr std::uint64_t kFreelyInflated = std::uint64_t{256} << 20;

/// tar pads its compressed output to a block with zeros. More zeros than this mean lost data.
constexpr std::uint64_t kMostGzipPadding = 10240;

class Inflater final : public Decompressor {
 public:
  Inflater() {
    constexpr int kEitherHeader = 32;
    if (inflateInit2(&stream_, MAX_WBITS + kEitherHeader) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater& other)
      // NOLINTNEXTLINE(readability-redundant-member-init): GCC asks for it
      : Decompressor(), offset_(other.offset_), between_members_(other.between_members_) {
    if (::inflateCopy(&stream_, &other.stream_) != Z_OK) throw std::bad_alloc();
    stream_.avail_in = 0;  // That input lies in the other's reader.
  }
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() override { ::inflateEnd(&stream_); }

  [[nodiscard]] std::unique_ptr<Decompressor> copy() const override {
    return std::make_unique<Inflater>(*this);
  }

  std::size_t read(ByteReader& packed, MutableBytes out) override {
    const auto room = static_cast<uInt>(std::min(out.size(), kInflateChunk));
    stream_.next_out = out.data();
    stream_.avail_out = room;
    while (stream_.avail_out == room && (!between_members_ || begin_member(packed))) step(packed);
    return room - stream_.avail_out;
  }

 private:
  void step(ByteReader& packed) {
    packed.forget_before(offset_);
    if (stream_.avail_in == 0) {
      const Bytes in = packed.some(offset_, kInflateChunk);
      stream_.next_in = in.data();
      stream_.avail_in = static_cast<uInt>(in.size());
    }
    const uInt before = stream_.avail_in;
    const int status = ::inflate(&stream_, Z_NO_FLUSH);
    offset_ += before - stream_.avail_in;
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status == Z_BUF_ERROR) refuse_cut(packed, "compressed data", 0);
    if (status != Z_OK && status != Z_STREAM_END) {
      throw BadData(fmt::format("the compressed data is damaged before offset {}: {}", offset_,
                                stream_.msg == nullptr ? "it needs a dictionary" : stream_.msg));
    }
    between_members_ = status == Z_STREAM_END;
  }

  /// Skips the padding after a member, and returns whether another follows.
  bool begin_member(ByteReader& packed) {
    for (const std::uint64_t end = offset_;; ++offset_) {
      if (stream_.avail_in == 0 && !packed.holds(offset_, 1)) return false;
      if ((stream_.avail_in == 0 ? packed.at(offset_, 1)[0] : *stream_.next_in) != 0) break;
      stream_.avail_in = 0;
      if (offset_ - end < kMostGzipPadding) continue;
      throw BadData(fmt::format(
          "the compressed data gives way to a long run of zeros at offset {} (copy it again)",
          end));
    }
    ::inflateReset(&stream_);
    return true;
  }

  mutable z_stream stream_{};  ///< zlib copies only from one that is not const.
  std::uint64_t offset_ = 0;
  bool between_members_ = false;
};

}  // namespace

Pull inflating(ByteReader& packed) {
  return std::bind_front(&Inflater::read, std::make_shared<Inflater>(), std::ref(packed));
}

void inflate_all(ByteReader& packed, const Sink& sink) { Inflater().read_all(packed, sink); }

std::unique_ptr<Decompressor> decompressor_for(ByteReader& packed) {
  if (is_zstd(packed.head(4))) return zstd_decompressor();
  return std::make_unique<Inflater>();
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
    decompressor_for(packed)->read_all(packed, [&](Bytes bytes) {
      if (size == 0 && check_start) check_start(bytes);
      require_room(size += bytes.size());
      sink(bytes);
    });
  };
  try {
    return cached_file(file, "inflated", advance, make);
  } catch (const NoRoomForCopy& fault) {
    static std::atomic_flag warned;
    if (!warned.test_and_set()) {
      log::warn(fmt::format("{} is unpacked again at every read, which is slow: {}", file.path,
                            fault.what()));
    }
  }
  DataFile result = file;
  result.size = 0;
  const Sink counting = [&](Bytes bytes) {
    result.size += bytes.size();
    advance(0);
  };
  make(counting, advance);
  result.copy = copy_on_demand(result.size);
  return result;
}

DataFile inflated_if_gzip(const DataFile& file, const Limits& limits, const Advance& advance,
                          const Sink& check_start) {
  const bool gzip = ByteReader(file, advance).head(3) == "\x1f\x8b\x08";
  return gzip ? inflated(file, limits, advance, check_start) : file;
}

DataFile inflated_if_compressed(const DataFile& file, const Limits& limits, const Advance& advance,
                                const Sink& check_start) {
  const std::string head = ByteReader(file, advance).head(4);
  const bool is_compressed = head.starts_with("\x1f\x8b\x08") || is_zstd(head);
  return is_compressed ? inflated(file, limits, advance, check_start) : file;
}

}  // namespace stoker
