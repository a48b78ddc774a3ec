#pragma once

#include <cstddef>
#include <cstdint>

#include "base/tensor/buffer.hpp"

namespace stoker {

/// A draft of some bytes that are bound for a ring, and are passed on while it is being written.
///
/// A ring is too large for the processor's cache, and only the GPU reads it. An ordinary store to
/// it would first fetch the line that it replaces. So the draft stays in the cache, and whole lines
/// go from there to memory by streaming stores.
class WriteThrough {
 public:
  /// Returns a draft of `out`'s size. Its first `held` bytes may change until `finish`.
  std::uint8_t* begin(MutableBytes out, std::size_t held);

  /// Says that the draft is final up to here.
  void pass_on(const std::uint8_t* end);

  /// Makes the first `bytes` of `out` equal to the draft's.
  void finish(std::size_t bytes);

  /// In place of `finish`. Afterwards `out` may be used for something else.
  static void abandon();

 private:
  Buffer memory_;
  std::uint8_t* draft_ = nullptr;
  MutableBytes out_;
  std::size_t first_ = 0;  ///< Where the first line that is streamed begins.
  std::size_t done_ = 0;   ///< And where the next one does.
};

}  // namespace stoker
