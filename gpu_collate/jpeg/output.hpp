#pragma once

// What the decoders of sequential and of progressive JPEG both make of an image.

#include <cstddef>

#include "gpu_collate/decode/team.hpp"
#include "pipeline/pixels/jpeg_picture.hpp"

namespace stoker::gpu::jpeg {

/// Some blocks of one component, as rows of samples.
struct Plane {
  std::uint8_t* samples = nullptr;
  Rect blocks;

  [[nodiscard]] STOKER_HOST_DEVICE int count() const { return blocks.x.size() * blocks.y.size(); }

  /// The sample at (x, y) of the whole component.
  [[nodiscard]] STOKER_HOST_DEVICE std::uint8_t* at(int x, int y) const {
    const std::ptrdiff_t row = y - (8 * blocks.y.begin);
    return samples + (row * 8 * blocks.x.size()) + (x - (8 * blocks.x.begin));
  }
};

/// All pointers but the last are to device memory.
struct Output {
  Plane planes[3];
  ImageView pixels;  ///< Of `JpegPicture::pixels`.

  /// Set by any stage that finds something wrong. A worker must then decode the image.
  std::uint32_t* rejected = nullptr;

  /// In pinned host memory. The last stage copies `rejected` here.
  std::uint32_t* decode_status = nullptr;
};

/// For a stage that gives each block a thread, and each team blocks of only one plane.
template <int Threads>
int count_plane_teams(const Output& output) {
  return parts(output.planes[0].count(), Threads) + (2 * parts(output.planes[1].count(), Threads));
}

/// The plane that such a team works on. Turns `part` into its number among that plane's teams.
template <int Threads>
STOKER_HOST_DEVICE inline int find_plane(const Output& output, int& part) {
  int plane = 0;
  while (part >= parts(output.planes[plane].count(), Threads)) {
    part -= parts(output.planes[plane++].count(), Threads);
  }
  return plane;
}

}  // namespace stoker::gpu::jpeg
