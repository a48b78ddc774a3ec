#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "gpu_collate/collate/staging.hpp"
#include "gpu_collate/decode/decoder.hpp"
#include "gpu_collate/device/device.hpp"
#include "pipeline/plan/backend.hpp"
#include "pipeline/plan/plan.hpp"

namespace stoker::gpu {

/// A part of the scratch pool, and the pieces that wait in it to be collated together. They may
/// be of several batches, and a batch may take several sub-batches.
class SubBatch {
 public:
  /// The memory that a slot can need, whatever is in it.
  static std::size_t bytes_for(std::size_t slot_bytes, std::size_t pieces);

  /// The memory for the kernels' lists of items. The rest is for slots and weight tables.
  static constexpr std::size_t kItemBytes = std::size_t{2560} << 10;

  /// Images are decoded in the `workspace`, prepared for their last pass in `staging`, and
  /// given their effects on the `canvases`, as many at a time as fit. These are in use only while
  /// kernels run, so sub-batches share them.
  SubBatch(Device& device, const Plan& plan, std::size_t bytes, MutableBytes workspace,
           MutableBytes staging, MutableBytes canvases);

  [[nodiscard]] bool has_room(std::size_t slot_bytes, std::size_t pieces) const;

  std::uint8_t* allocate(std::size_t bytes);

  /// Adds a piece of a slot that was copied to `slot`, for the buffer whose memory is `buffer`.
  void add(const Piece& piece, std::uint8_t* slot, std::uint8_t* buffer);

  /// Adds as many moves as there is room for, to follow all the pieces. Returns how many those are.
  std::size_t add(std::span<const Move> moves, std::uint8_t* buffer);

  /// Queues the copy of the items, and returns the launches that use them. `lookups` has each
  /// field's table. Nothing may be added until those launches are over and this is cleared.
  std::vector<Work> upload(std::span<const Owned<std::uint8_t>> lookups, Stream stream);

  /// Whether it has any whose decode status has not been moved out.
  [[nodiscard]] bool has_packed_images() const { return !decode_statuses_.empty(); }

  /// Appends the status of each packed image to `to`. The launches that decode must be over.
  void move_decode_statuses(std::vector<DecodeStatus>& to);

  /// The part of the workspace that its kernels use.
  [[nodiscard]] MutableBytes workspace_used() const;

  /// Whether the images that it decodes first lie outside that part of the workspace.
  [[nodiscard]] bool begins_outside(Bytes part) const;

  /// If `taken` is at most half of the workspace, the first images will be decoded beside it.
  void clear(Bytes taken);

 private:
  /// The packed images that fit in the workspace together, and the resampling that follows them.
  struct Wave {
    MutableBytes room;
    std::map<DeviceDecoder, std::unique_ptr<DecodeList>> decoding;
    std::vector<std::vector<Round>> rounds;  ///< By field.
  };

  void begin_wave(MutableBytes room);
  void add_image(const Piece& piece, ImageView in, std::uint8_t* tables, std::uint8_t* to);
  bool add_packed(const Piece& piece, const std::uint8_t* packed, std::uint8_t* to);
  void place_round(Round& round, std::size_t field, const std::uint32_t* lookup, ItemTable& table,
                   std::vector<Work>& launches);
  EffectWork place_effects(EffectJobs& jobs, std::size_t field, PixelFormat format,
                           const std::uint32_t* lookup, ItemTable& table);

  Device& device_;
  const Plan& plan_;
  std::size_t bytes_;
  MutableBytes workspace_;
  MutableBytes staging_;
  MutableBytes canvases_;
  std::size_t most_effects_ = 0;  ///< Of any piece.
  bool stages_ = false;           ///< Whether any piece may have work before its last pass.
  Owned<std::uint8_t> memory_;    ///< A flag for each packed image, items, then slots and tables.
  Owned<std::uint8_t> pinned_items_;  ///< The flags and items, on the host.

  std::size_t used_ = 0;
  std::size_t item_bytes_ = 0;  ///< The most that the items so far can take.
  MutableBytes room_;           ///< What the last wave leaves of the workspace.
  std::vector<Wave> waves_;
  std::vector<EffectJobs> effect_jobs_;  ///< By field.
  std::vector<CopyItem> copies_;
  std::vector<MoveItem> moves_;
  std::vector<DecodeStatus> decode_statuses_;
};

}  // namespace stoker::gpu
