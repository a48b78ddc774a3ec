#include "data/storage/zstd.hpp"

#include <fmt/core.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <memory>
#include <new>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"

namespace stoker {
namespace {

class ZstdFrames final : public Decompressor {
 public:
  ZstdFrames() : context_(::ZSTD_createDCtx(), ::ZSTD_freeDCtx) {
    if (!context_) throw std::bad_alloc();
    // Large dumps are often made with --long=31. A window takes memory only as it fills.
    ::ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, 31);
  }

  std::size_t read(ByteReader& packed, MutableBytes room) override {
    ZSTD_outBuffer out{room.data(), room.size(), 0};
    while (out.pos == 0) {
      if (input_.empty()) input_ = packed.some(offset_, ::ZSTD_DStreamInSize());
      if (input_.empty() && is_between_frames_) break;
      ZSTD_inBuffer in{input_.data(), input_.size(), 0};
      const std::size_t status = ::ZSTD_decompressStream(context_.get(), &out, &in);
      offset_ += in.pos;
      if (::ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation) throw std::bad_alloc();
      if (::ZSTD_isError(status) != 0) {
        throw BadData(fmt::format("the compressed data is damaged after offset {}: {}", offset_,
                                  ::ZSTD_getErrorName(status)));
      }
      is_between_frames_ = status == 0;
      if (input_.empty() && out.pos == 0 && !is_between_frames_) {
        refuse_cut(packed, "compressed data", 0);
      }
      input_ = input_.subspan(in.pos);
    }
    return out.pos;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context_;
  Bytes input_;  ///< From `offset_`.
  std::uint64_t offset_ = 0;
  bool is_between_frames_ = false;
};

}  // namespace

bool is_zstd(std::string_view head) {
  if (head.size() < 4) return false;
  const auto magic = load<std::uint32_t>(bytes_of(head));
  return magic == ZSTD_MAGICNUMBER ||
         (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

std::unique_ptr<Decompressor> zstd_decompressor() { return std::make_unique<ZstdFrames>(); }

}  // namespace stoker
