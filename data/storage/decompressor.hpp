#pragma once

#include <memory>

#include "data/storage/byte_reader.hpp"
#include "data/storage/cache/cache.hpp"

namespace stoker {

/// A place in compressed data, and all that is needed to go on from there.
class Decompressor {
 public:
  Decompressor() = default;
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  /// Fills the start of `out`, and returns how many bytes that was, or 0 at the end. Nothing else
  /// may use `packed` between two calls. Throws BadData.
  virtual std::size_t read(ByteReader& packed, MutableBytes out) = 0;

  /// Another at the same place, which may take any reader. Null if the format does not allow that.
  [[nodiscard]] virtual std::unique_ptr<Decompressor> copy() const { return nullptr; }

  void read_all(ByteReader& packed, const Sink& sink) {
    Buffer buffer;
    const MutableBytes out = buffer.take(128 << 10);
    while (const std::size_t size = read(packed, out)) sink(out.first(size));
  }
};

/// One at the start of zstd, gzip or zlib data, as its first bytes say.
std::unique_ptr<Decompressor> decompressor_for(ByteReader& packed);

}  // namespace stoker
