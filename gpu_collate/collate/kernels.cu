#include "gpu_collate/collate/kernels.hpp"

namespace stoker::gpu {
namespace {

constexpr int kWarp = 32;

// A block makes one tile of one image: a column for each lane, and kRowsEach rows for each warp.
constexpr int kWarps = 4;
constexpr int kRowsEach = 8;
constexpr int kTileRows = kWarps * kRowsEach;
static_assert(kTileRows == kWarp, "each lane holds the taps of one of the tile's rows");

// The input rows that a block holds at once, after resampling them across.
constexpr int kHeldRows = 64;

// A thread resamples this many input rows together, with one load of each weight.
constexpr int kRowsTogether = 4;

constexpr int kThreads = 128;

/// One thread makes the table entry of one output column or row of one image.
__global__ void __launch_bounds__(kThreads) make_tables(const ImageItem* items) {
  const ImageItem& item = items[blockIdx.x];
  const Pass pass = item.pass;
  for (int at = blockIdx.y * kThreads + threadIdx.x; at < pass.x.out + pass.y.out;
       at += gridDim.y * kThreads) {
    const bool across = at < pass.x.out;
    tabulate(across ? pass.x : pass.y, pass.filter, pass.border,
             across ? item.in.rect.x : item.in.rect.y, across ? at : at - pass.x.out,
             across ? item.table_x : item.table_y);
  }
}

/// Resamples one column of the input rows [begin, end) across, into `held`, a channel to a byte.
template <int Channels>
__device__ void resample_across(const ImageItem& item, int x, int begin, int end,
                                std::uint32_t (*held)[kWarp]) {
  const int out = item.pass.x.out;
  const int* const __restrict__ table = item.table_x;
  const int taps = __ldg(table + out + x);
  const int pitch = item.in.rect.x.size() * Channels;
  const std::uint8_t* const column = item.in.data + __ldg(table + x) * Channels;
  for (int row = begin + threadIdx.y * kRowsTogether; row < end; row += kWarps * kRowsTogether) {
    const std::uint8_t* pixels[kRowsTogether];
    int sums[kRowsTogether][Channels];
#pragma unroll
    for (int r = 0; r < kRowsTogether; ++r) {
      pixels[r] = column + min(row + r, end - 1) * pitch;
#pragma unroll
      for (int c = 0; c < Channels; ++c) sums[r][c] = kSumStart;
    }
    const int* weights = table + 2 * out + x;
#pragma unroll 1
    for (int k = 0; k < taps; ++k, weights += out) {
      const int weight = __ldg(weights);
#pragma unroll
      for (int r = 0; r < kRowsTogether; ++r) {
#pragma unroll
        for (int c = 0; c < Channels; ++c) sums[r][c] += __ldg(pixels[r] + c) * weight;
        pixels[r] += Channels;
      }
    }
#pragma unroll
    for (int r = 0; r < kRowsTogether; ++r) {
      std::uint32_t packed = 0;
#pragma unroll
      for (int c = 0; c < Channels; ++c) packed |= pixel_of_sum(sums[r][c]) << (8 * c);
      held[row + r - begin][threadIdx.x] = packed;
    }
  }
}

/// Resample, window, flip, normalise and layout in one kernel. A block resamples the input rows
/// of its tile across into shared memory, rounded to bytes as Pillow does, and then down. If the
/// rows do not all fit it takes them in parts, which changes nothing since the sums are integers.
///
/// Reads are bounded by the tables, which `tabulate` keeps inside the pixels held. Writes are
/// bounded by the output's size, which the host has checked against the batch.
template <class Element, int Channels>
__global__ void __launch_bounds__(kWarp* kWarps, 8)
    resample(const ImageItem* __restrict__ items, PixelFormat format,
             const std::uint32_t* __restrict__ lookup, int tiles_across, int tiles) {
  __shared__ std::uint32_t held[kHeldRows][kWarp];
  const ImageItem& item = items[blockIdx.x / tiles];
  const int tile = blockIdx.x % tiles;
  const Extent size{item.pass.x.out, item.pass.y.out};
  const int left = tile % tiles_across * kWarp;
  const int top = tile / tiles_across * kTileRows;
  if (left >= size.width || top >= size.height) return;
  const int x = left + threadIdx.x;

  const int* const __restrict__ table = item.table_y;
  const int lane_row = top + threadIdx.x;
  const int lane_first = lane_row < size.height ? __ldg(table + lane_row) : 0;
  const int lane_taps = lane_row < size.height ? __ldg(table + size.height + lane_row) : 0;
  int begin = lane_taps > 0 ? lane_first : kMaxSide;
  int end = lane_first + lane_taps;
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    begin = min(begin, __shfl_xor_sync(~0U, begin, distance));
    end = max(end, __shfl_xor_sync(~0U, end, distance));
  }

  const int first_row = threadIdx.y * kRowsEach;
  int sums[kRowsEach][Channels];
#pragma unroll
  for (int r = 0; r < kRowsEach; ++r) {
#pragma unroll
    for (int c = 0; c < Channels; ++c) sums[r][c] = kSumStart;
  }
  for (int turn = begin; turn < end; turn += kHeldRows) {
    const int turn_end = min(end, turn + kHeldRows);
    if (turn != begin) __syncthreads();
    resample_across<Channels>(item, min(x, size.width - 1), turn, turn_end, held);
    __syncthreads();
#pragma unroll
    for (int r = 0; r < kRowsEach; ++r) {
      const int first = __shfl_sync(~0U, lane_first, first_row + r);
      const int last = min(turn_end, first + __shfl_sync(~0U, lane_taps, first_row + r));
      int row = max(turn, first);
      int weight_at = (2 + row - first) * size.height + top + first_row + r;
#pragma unroll 1
      for (; row < last; ++row, weight_at += size.height) {
        const int weight = __ldg(table + weight_at);
        const std::uint32_t packed = held[row - turn][threadIdx.x];
#pragma unroll
        for (int c = 0; c < Channels; ++c) {
          sums[r][c] += static_cast<int>(__byte_perm(packed, 0, 0x4440 + c)) * weight;
        }
      }
    }
  }

  const bool column_shown = x < size.width && __ldg(item.table_x + size.width + x) > 0;
  const std::uint32_t fill = item.pass.fill;
  const std::size_t channel_step = element_at(format, size, 0, 0, 1);
  const std::size_t row_step = element_at(format, size, 0, 1, 0);
  Element* out =
      reinterpret_cast<Element*>(item.out) + element_at(format, size, x, top + first_row, 0);
#pragma unroll
  for (int r = 0; r < kRowsEach; ++r, out += row_step) {
    const bool shown = __shfl_sync(~0U, lane_taps, first_row + r) > 0 && column_shown;
    if (x >= size.width || top + first_row + r >= size.height) continue;
#pragma unroll
    for (int c = 0; c < Channels; ++c) {
      std::uint32_t value = shown ? pixel_of_sum(sums[r][c]) : fill >> (8 * c) & 0xff;
      if constexpr (sizeof(Element) > 1) value = __ldg(lookup + 256 * c + value);
      out[c * channel_step] = static_cast<Element>(value);
    }
  }
}

/// One block copies one item, which the host has checked against the slot and the batch.
__global__ void __launch_bounds__(kThreads) copy_items(const CopyItem* items) {
  const CopyItem item = items[blockIdx.x];
  const auto addresses =
      reinterpret_cast<std::uintptr_t>(item.from) | reinterpret_cast<std::uintptr_t>(item.to);
  const std::size_t words = addresses % sizeof(uint4) == 0 ? item.bytes / sizeof(uint4) : 0;
  for (std::size_t i = threadIdx.x; i < words; i += kThreads) {
    reinterpret_cast<uint4*>(item.to)[i] = reinterpret_cast<const uint4*>(item.from)[i];
  }
  for (std::size_t i = words * sizeof(uint4) + threadIdx.x; i < item.bytes; i += kThreads) {
    item.to[i] = item.from[i];
  }
}

template <class Element>
auto resample_for(int channels) {
  return channels == 1 ? resample<Element, 1> : resample<Element, 3>;
}

auto resample_for(int element_bytes, int channels) {
  if (element_bytes == 1) return resample_for<std::uint8_t>(channels);
  return element_bytes == 2 ? resample_for<std::uint16_t>(channels)
                            : resample_for<std::uint32_t>(channels);
}

int blocks_for(std::size_t items, int each, int most) {
  const std::size_t blocks = (items + each - 1) / each;
  return blocks < static_cast<std::size_t>(most) ? static_cast<int>(blocks) : most;
}

}  // namespace

cudaError_t launch(const ImageWork& work, cudaStream_t stream) {
  const dim3 tables(work.count, blocks_for(work.largest.width + work.largest.height, kThreads, 64));
  make_tables<<<tables, kThreads, 0, stream>>>(work.items);
  const int across = blocks_for(work.largest.width, kWarp, kMaxSide);
  const int tiles = across * blocks_for(work.largest.height, kTileRows, kMaxSide);
  const auto kernel = resample_for(work.format.element_bytes, work.format.channels);
  kernel<<<work.count * tiles, dim3(kWarp, kWarps), 0, stream>>>(work.items, work.format,
                                                                 work.lookup, across, tiles);
  return cudaGetLastError();
}

cudaError_t launch(const CopyWork& work, cudaStream_t stream) {
  copy_items<<<work.count, kThreads, 0, stream>>>(work.items);
  return cudaGetLastError();
}

cudaError_t load_kernels() {
  cudaError_t status = load_kernel(make_tables);
  if (status == cudaSuccess) status = load_kernel(copy_items);
  for (const int element_bytes : {1, 2, 4}) {
    for (const int channels : {1, 3}) {
      if (status == cudaSuccess) status = load_kernel(resample_for(element_bytes, channels));
    }
  }
  return status;
}

}  // namespace stoker::gpu
