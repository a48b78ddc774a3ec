#pragma once

// The seam to whatever runs the rest of a plan and holds the batches: the CPU or a GPU.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "base/tensor/buffer.hpp"
#include "pipeline/order/sampler.hpp"
#include "pipeline/pixels/mix.hpp"
#include "pipeline/pixels/packed_image.hpp"
#include "pipeline/pixels/widening.hpp"
#include "pipeline/plan/frame.hpp"
#include "pipeline/plan/geometry.hpp"
#include "stoker/device.hpp"
#include "stoker/stats.hpp"

namespace stoker {

/// What a worker leaves to the back end: the last pass of an image. Its effects and its conversion
/// are left too, and follow from the plan and the row's place.
struct StepsLeft {
  Pass pass;
  Rect held;  ///< The part of the pass's input that was decoded, or of the frame's if that is used.

  Frame frame{};  ///< Makes the pass's input.

  /// If not 0, `held` is the whole picture, and its early effects are left too.
  std::uint32_t early_effects = 0;
};

/// The weight tables of a pass may take this much, or as much as its pixels if that is more.
constexpr std::size_t kFreeTableBytes = 16384;

/// Whether a pass may be left to the back end. This bounds a slot's scratch memory, and the time
/// that one GPU thread spends on a table.
inline bool may_leave(const Pass& pass, std::size_t pixel_bytes) {
  return std::max({pass.x.in, pass.y.in, pass.x.scaled, pass.y.scaled}) <= kLongestSideLeft &&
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

  /// Set if the source is a packed image, and not pixels. The back end then reports a DecodeStatus.
  std::optional<PackedHeader> packed;
  std::uint64_t batch_id = 0;
  std::uint32_t row = 0;

  Place place{};  ///< Seeds the effects that follow `steps`.

  std::size_t spare = 0;  ///< So many bytes after it in the buffer may be set to anything.

  /// Takes in `more` finished bytes, if they follow its own closely in both the slot and the
  /// buffer. So a run of short rows is copied as one.
  bool extend(int to_buffer, std::size_t to, std::size_t from, std::size_t more) {
    const std::size_t gap = from - (source + bytes);
    const bool follows = to_buffer == buffer && gap <= spare && to == destination + bytes + gap;
    if (!follows || steps || packed) return false;
    bytes += gap + more;
    return true;
  }
};

/// How the decoding of a packed image went.
struct DecodeStatus {
  std::uint64_t batch_id = 0;
  std::uint32_t row = 0;
  bool rejected = false;  ///< It looked damaged or was too large, so a worker must decode it.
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

  /// If set, the first `copied` bytes are integers that are made from narrower ones, or counted.
  Widening widening{};

  /// If these are not 0, the source is lines of `source_line` bytes, and each is copied to the
  /// start of a line of `line` bytes. Both `copied` and `bytes` are then whole lines, and there is
  /// no widening.
  std::size_t line = 0;
  std::size_t source_line = 0;
};

/// Owns a fixed number of buffers, each the memory of one batch. It is used on the loader's thread,
/// where it never waits. Faults throw DeviceError.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual Device device() const = 0;

  /// The most bytes that a buffer can hold.
  [[nodiscard]] virtual std::size_t capacity() const = 0;

  /// Starts to move a slot's pieces into their buffers.
  virtual void take(Bytes slot, std::span<const Piece> pieces) = 0;

  /// How many of all the slots taken, from the first on, will not be read again.
  virtual std::uint64_t slots_copied() = 0;

  /// Completes a buffer of `bytes` bytes whose pieces have all been taken: it does the moves, and
  /// then the mixes in order. Returns its memory, or none if there is no room for all the moves
  /// now. Then call it again later, with those that it has left in `moves`.
  virtual std::optional<std::uint8_t*> finish(int buffer, std::size_t bytes,
                                              std::span<const Move>& moves,
                                              std::span<const Mix> mixes) = 0;

  /// Sets the statistics of copying and collating.
  virtual void report(Stats& stats) const = 0;

  /// Copies out of a buffer that was handed over on `stream`. Any thread may call this, and waits.
  virtual void read(const void* from, std::span<std::byte> to, Stream stream) = 0;
};

}  // namespace stoker
