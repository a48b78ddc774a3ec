#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "gpu_collate/device/device.hpp"

namespace stoker::gpu {

/// Copies slots to the GPU on a stream that waits for nothing, and knows which are over.
class SlotCopier {
 public:
  explicit SlotCopier(Device& device) : device_(device), stream_(device.make_stream()) {}

  /// Pins the rings, or if that fails, takes pinned memory to stage their slots in.
  void attach(std::span<const MutableBytes> rings, std::size_t slot_bytes);

  /// Waits for the copies, and unpins the rings.
  void detach();

  [[nodiscard]] bool staged() const { return staged_; }
  [[nodiscard]] Stream stream() const { return stream_.get(); }

  bool has_room() { return started_ - finished() < copies_.size(); }
  void copy(Bytes slot, std::uint8_t* to);

  /// How many of the copies, from the first on, are over.
  std::uint64_t finished();

 private:
  struct Copy {
    Owned<CUevent_st> over;
    Owned<std::uint8_t> staging;
  };

  Device& device_;
  Owned<CUstream_st> stream_;
  std::vector<Owned<std::uint8_t>> pins_;
  std::vector<Copy> copies_;  ///< Used in turn.
  bool staged_ = false;
  std::uint64_t started_ = 0;
  std::uint64_t finished_ = 0;
};

}  // namespace stoker::gpu
