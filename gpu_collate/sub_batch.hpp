#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "gpu_collate/device.hpp"
#include "ops/backend.hpp"
#include "ops/plan.hpp"

namespace stoker::gpu {

/// A part of the scratch pool, and the pieces that wait in it to be collated together. They may
/// be of several batches, and a batch may take several sub-batches.
class SubBatch {
 public:
  /// The memory that a slot can need, whatever is in it.
  static std::size_t bytes_for(std::size_t slot_bytes, std::size_t pieces);

  /// The memory that is not for slots and tables.
  static constexpr std::size_t kItemBytes = std::size_t{2} << 20;

  SubBatch(Device& device, const Plan& plan, std::size_t bytes);

  [[nodiscard]] bool has_room(std::size_t slot_bytes, std::size_t pieces) const;

  std::uint8_t* allocate(std::size_t bytes);

  /// Adds a piece of a slot that was copied to `slot`, for the buffer whose memory is `buffer`.
  void add(const Piece& piece, std::uint8_t* slot, std::uint8_t* buffer);

  /// Queues the copy of the items, and returns the launches that use them. `lookups` has each
  /// field's table. Nothing may be added until those launches are over and this is cleared.
  std::vector<Work> upload(std::span<const Owned<std::uint8_t>> lookups, Stream stream);

  void clear();

 private:
  Device& device_;
  const Plan& plan_;
  std::size_t bytes_;
  Owned<std::uint8_t> memory_;  ///< Items, then slots and tables.
  Owned<std::uint8_t> pinned_items_;
  std::size_t used_ = kItemBytes;
  std::size_t items_ = 0;
  std::vector<std::vector<ImageItem>> images_;  ///< By field.
  std::vector<CopyItem> copies_;
};

}  // namespace stoker::gpu
