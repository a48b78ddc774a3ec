#pragma once

// The seam to whatever runs the rest of a plan and holds the batches: the CPU or a GPU.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/tensor/buffer.hpp"
#include "pipeline/order/sampler.hpp"
#include "pipeline/pixels/jpeg_scan.hpp"
#include "pipeline/pixels/mix.hpp"
#include "pipeline/plan/geometry.hpp"
#include "stoker/device.hpp"
#include "stoker/stats.hpp"

namespace stoker {

/// What a worker leaves to the back end: the last pass of an image. Its effects and its conversion
/// are left too, and follow from the plan and the row's place.
struct StepsLeft {
  Pass pass;
  Rect held;  ///< The part of the pass's input that was decoded.
};

/// The tables of a pass may always take this much, or else as much as its pixels.
constexpr std::size_t kFreeTableBytes = 16384;

/// Whether a pass may be left to the back end. This bounds a slot's scratch memory, and the time
/// that one GPU thread spends on a table.
inline bool may_leave(const Pass& pass, std::size_t pixel_bytes) {
  constexpr int longest = 16384;
  return std::max({pass.x.in, pass.y.in, pass.x.scaled, pass.y.scaled}) <= longest &&
         table_bytes(pass) <= std::max(kFreeTableBytes, pixel_bytes);
}

/// A checked part of a slot, and where in which batch it goes.
struct Piece {
  int buffer = 0;
  std::size_t field = 0;
  std::size_t destination = 0;     ///< In the buffer.
  std::size_t source = 0;          ///< In the slot.
  std::size_t bytes = 0;           ///< Of the source.
  std::optional<StepsLeft> steps;  ///< None for finished bytes.

  /// Set if the source is a JPEG to decode first, and not the pixels held. It then gets a verdict.
  std::optional<JpegFrame> scan;
  std::uint64_t batch_id = 0;
  std::uint32_t row = 0;

  Place place{};  ///< Keys the effects that follow `steps`.
};

/// What came of a piece with a scan.
struct Verdict {
  std::uint64_t batch_id = 0;
  std::uint32_t row = 0;
  bool doubted = false;  ///< It looked wrong or was too large, so its place holds no picture.
};

/// Part of a buffer to set, after all its pieces. No move of a batch reads what another one writes.
struct Move {
  std::size_t destination = 0;
  std::size_t bytes = 0;

  /// The first `copied` of those bytes come from here, in the same buffer.
  std::size_t source = 0;
  std::size_t copied = 0;

  /// Each of the others is byte `offset % 8` of this, for its offset in the buffer.
  std::uint64_t pattern = 0;
};

/// Owns a fixed number of buffers, each the memory of one batch. Faults throw DeviceError.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual Device device() const = 0;

  /// The most bytes that a buffer can hold.
  [[nodiscard]] virtual std::size_t capacity() const = 0;

  /// Whether pieces may have scans.
  [[nodiscard]] virtual bool decodes_scans() const = 0;

  // On the loader's thread. Only `detach` waits.

  /// The memory that slots will lie in, until `detach`.
  virtual void attach(std::span<const MutableBytes> rings) = 0;
  virtual void detach() noexcept = 0;

  /// Whether `take` can have a slot of this size now. If not, ask again later.
  virtual bool has_room(std::size_t bytes, std::size_t pieces) = 0;

  /// Starts to move a slot's pieces into their buffers.
  virtual void take(Bytes slot, std::span<const Piece> pieces) = 0;

  /// How many of all the slots taken, from the first on, will not be read again.
  virtual std::uint64_t slots_copied() = 0;

  /// Starts the work on a buffer's pieces, without waiting for more to do with them.
  virtual void flush(int buffer) = 0;

  /// Those reached since the last call. A scan gets its verdict some time after a `flush`.
  virtual std::vector<Verdict> take_verdicts() = 0;

  /// Whether the stream on which a buffer was given back has yet to finish with it.
  virtual bool is_still_read(int buffer) = 0;

  /// Completes a buffer of `bytes` bytes whose pieces have all been taken. Returns its memory, or
  /// none if there is no room for all the moves now: then ask again later, with those it has left.
  /// The mixes follow the moves, in order.
  virtual std::optional<std::uint8_t*> finish(int buffer, std::size_t bytes,
                                              std::span<const Move>& moves,
                                              std::span<const Mix> mixes) = 0;

  /// Forgets the pieces of every buffer that is not finished.
  virtual void abandon() = 0;

  /// Sets the members that are the back end's to know.
  virtual void report(Stats& stats) const = 0;

  // On any thread, for a finished buffer, and also after `detach`.

  /// Makes work queued on `stream` from now on see the whole batch.
  virtual void hand_over(int buffer, Stream stream) = 0;

  /// Keeps the buffer from being written until the work now on these streams is done. Returns
  /// false, having done nothing, while one of them is being captured.
  virtual bool give_back(int buffer, std::span<const Stream> streams) = 0;

  /// Copies out of a buffer that was handed over on `stream`, and waits for that.
  virtual void read(const void* from, std::span<std::byte> to, Stream stream) = 0;
};

}  // namespace stoker
