#pragma once

// A packed image is a compressed image that a worker has prepared for a decoder on the GPU. Its
// codec writes it, its decoder reads it, and the code in between knows only what is in this file.

#include <array>
#include <cstddef>
#include <cstdint>

namespace stoker {

/// The GPU's decoders. gpu_collate/decode/decoder.hpp says how to add one.
enum class DeviceDecoder : std::uint8_t { jpeg, progressive_jpeg, png };

/// Whether a spare core is better spent on such an image than the GPU is. A core takes about as
/// long for a PNG as for a JPEG, but the GPU takes ten times as long.
constexpr bool is_costly(DeviceDecoder decoder) { return decoder == DeviceDecoder::png; }

/// Which decoder an image can be packed for, and the most bytes that this takes.
struct Packing {
  DeviceDecoder decoder{};
  std::size_t bytes = 0;
};

/// A packed image starts at a multiple of this.
constexpr std::size_t kPackedAlignment = 16;

/// The first bytes of a packed image, which hold every number that its decoder sizes memory by.
/// The loader checks and uses this private copy, which no worker can change.
struct PackedHeader {
  DeviceDecoder decoder{};
  std::array<std::uint8_t, 64> bytes{};
};

}  // namespace stoker
