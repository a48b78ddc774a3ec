#include "data/storage/zstd.hpp"

#include <fmt/core.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <memory>
#include <new>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"

namespace stoker {

bool is_zstd(std::string_view head) {
  if (head.size() < 4) return false;
  const auto magic = load<std::uint32_t>(bytes_of(head));
  return magic == ZSTD_MAGICNUMBER ||
         (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

void decompress_zstd(ByteReader& packed, const Sink& sink) {
  const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context(::ZSTD_createDCtx(),
                                                                        ::ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  // Large dumps are often made with --long=31. A window takes memory only as it fills.
  ::ZSTD_DCtx_setParameter(context.get(), ZSTD_d_windowLogMax, 31);
  Buffer buffer;
  const MutableBytes room = buffer.take(::ZSTD_DStreamOutSize());
  std::uint64_t offset = 0;
  for (bool is_between_frames = false;;) {
    const Bytes bytes = packed.some(offset, ::ZSTD_DStreamInSize());
    if (bytes.empty() && is_between_frames) return;
    ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
    do {
      ZSTD_outBuffer out{room.data(), room.size(), 0};
      const std::size_t status = ::ZSTD_decompressStream(context.get(), &out, &in);
      if (::ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation) throw std::bad_alloc();
      if (::ZSTD_isError(status) != 0) {
        throw BadData(fmt::format("the compressed data is damaged after offset {}: {}",
                                  offset + in.pos, ::ZSTD_getErrorName(status)));
      }
      is_between_frames = status == 0;
      if (out.pos > 0) sink(room.first(out.pos));
      if (bytes.empty() && out.pos == 0 && !is_between_frames) {
        refuse_cut(packed, "compressed data", 0);
      }
    } while (in.pos < in.size);
    offset += in.size;
  }
}

}  // namespace stoker
