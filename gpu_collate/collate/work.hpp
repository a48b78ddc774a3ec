#pragma once

// What the kernels are given, and the work of one thread where host code can share it.

#include <cstddef>
#include <cstdint>

#include "pipeline/pixels/effects/effect.hpp"
#include "pipeline/pixels/mix.hpp"
#include "pipeline/pixels/packed_image.hpp"
#include "pipeline/pixels/pass.hpp"
#include "pipeline/pixels/widening.hpp"

namespace stoker::gpu {

constexpr std::size_t kScratchAlignment = 256;

/// Packed images for one decoder, each to be decoded into the input of a later ImageItem. Each
/// stage of the decoder is one kernel, which gives an image some number of teams (thread blocks).
struct DecodeWork {
  static constexpr int kMostStages = 8;

  DeviceDecoder decoder{};
  const void* items = nullptr;  ///< Of the decoder's own type.
  int count = 0;

  /// At [stage * count + i], the teams that a stage has for the items up to and including i.
  const int* ends = nullptr;
  int teams[kMostStages] = {};  ///< For all the items. A stage with none is not launched.
};

/// One image to take through its last pass. All pointers are to device memory.
struct ImageItem {
  Pass pass;
  ImageView in;
  int* table_x = nullptr;
  int* table_y = nullptr;
  std::uint8_t* out = nullptr;
};

/// The images of one field, from any batches.
struct ImageWork {
  const ImageItem* items = nullptr;
  int count = 0;
  Extent largest;  ///< No output is wider or higher.
  PixelFormat format;
  const std::uint32_t* lookup = nullptr;  ///< Null for uint8.
};

/// The images of one field that has effects. Their passes have left them at the start of their
/// rows, as uint8.
struct EffectWork {
  const EffectJob* items = nullptr;
  int count = 0;
  PixelFormat format;
  const std::uint32_t* lookup = nullptr;

  /// The images are shared out among `teams` thread blocks, each with a canvas of its own.
  std::uint8_t* canvases = nullptr;
  std::size_t canvas_bytes = 0;
  int teams = 0;
};

/// The mix is passed by value, so it takes no scratch memory.
struct MixWork {
  std::uint8_t* buffer = nullptr;
  Mix mix;
};

/// Finished bytes to put in place. Longer runs are split, so that many blocks share them.
struct CopyItem {
  static constexpr std::size_t kMostBytes = 32768;

  const std::uint8_t* from = nullptr;
  std::uint8_t* to = nullptr;
  std::size_t bytes = 0;
};

struct CopyWork {
  const CopyItem* items = nullptr;
  int count = 0;
};

/// A `Move` of pipeline/plan/backend.hpp. Buffers are aligned to 8 bytes, so a byte's address tells
/// which byte of the pattern it gets.
struct MoveItem {
  const std::uint8_t* from = nullptr;
  std::uint8_t* to = nullptr;
  std::size_t copied = 0;
  std::size_t bytes = 0;
  std::uint64_t pattern = 0;
  Widening widening{};
  std::size_t line = 0;
  std::size_t source_line = 0;
};

struct MoveWork {
  const MoveItem* items = nullptr;
  int count = 0;
  std::size_t longest = 0;
};

/// Fills in output pixel `at` of an axis's table. Taps are counted from the first pixel held; a
/// pixel with a tap outside `held` gets none, so that no table can lead a read out of the image.
STOKER_HOST_DEVICE inline void tabulate(const Axis& axis, ResampleFilter filter, Border border,
                                        Interval held, int at, int* table) {
  const std::ptrdiff_t out = axis.out;
  Interval taps;
  if (axis.shown.contains(at)) {
    taps = Resampler(axis, filter).weigh(axis.source_of(at, border), table + (2 * out) + at, out);
  }
  const bool inside = !taps.empty() && taps.begin >= held.begin && taps.end <= held.end;
  table[at] = inside ? taps.begin - held.begin : 0;
  table[out + at] = inside ? taps.size() : 0;
}

}  // namespace stoker::gpu
