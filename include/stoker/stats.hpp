#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/arguments.hpp"
#include "stoker/export.hpp"

namespace stoker {

/// What keeps a loader from going faster.
enum class Bottleneck : std::uint8_t {
  unknown,    ///< No batch has been taken.
  storage,    ///< Workers spend most of their time reading.
  decoding,   ///< Workers spend most of their time decoding.
  gpu,        ///< Workers wait for copies and kernels.
  consumer,   ///< The loader waits for your loop, or for its work on the GPU.
  collation,  ///< Workers wait for the loader's thread, which puts batches together.
  network,    ///< Workers wait for downloads.
  cache,      ///< The cache has no room for what is downloaded, or its disk is slow.
};

/// How samples get from the workers' shared memory (their rings) into batches.
enum class Transfer : std::uint8_t {
  host,    ///< They stay on the CPU.
  pinned,  ///< The GPU copies straight from the rings.
  staged,  ///< The rings could not be pinned, so slots go through a pinned buffer.
};

inline std::span<const std::string_view> names_of(Bottleneck /*tag*/) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"unknown", "storage", "decoding", "gpu", "consumer", "collation", "network", "cache"});
  return names;
}
inline std::span<const std::string_view> names_of(Transfer /*tag*/) {
  static constexpr auto names = std::to_array<std::string_view>({"host", "pinned", "staged"});
  return names;
}

/// What one part of a mixture has given.
struct PartStats {
  std::string name{};
  std::int64_t samples = 0;  ///< Handed out by this loader.
  double share = 0;          ///< Their fraction of all that it has handed out.

  /// How often all ranks have been through the part since the run began, before any resume too.
  double passes = 0;

  void describe(Arguments& argument) {
    argument("name", name);
    argument("samples", samples);
    argument("share", share);
    argument("passes", passes);
  }
};

/// Where a loader's time and memory go. Counts and times run from when it was made.
struct STOKER_API Stats {
  // What the loader has handed out.
  std::int64_t batches = 0;
  std::int64_t samples = 0;
  std::int64_t bad_samples = 0;
  std::int64_t images = 0;          ///< Decoded, one for each image field of each sample.
  std::int64_t gpu_images = 0;      ///< Those that the GPU decoded.
  std::int64_t doubted_images = 0;  ///< Those that the GPU rejected, and a worker decoded instead.

  // The start, in seconds since the loader's constructor was called.
  double device_ready_seconds = 0;  ///< The CUDA context existed; 0 on the CPU.
  double first_batch_seconds = 0;   ///< The first batch was complete.

  // Your training loop.
  double seconds = 0;       ///< From asking for the first batch to getting the latest.
  double wait_seconds = 0;  ///< The part of that spent waiting for batches.

  // Workers, with times summed over all of them.
  int workers = 0;
  std::int64_t worker_restarts = 0;
  std::int64_t read_bytes = 0;
  double read_seconds = 0;
  double decode_seconds = 0;
  double transform_seconds = 0;  ///< Ops that the workers ran themselves.
  double ring_wait_seconds = 0;  ///< Waiting for room in their rings.
  double worker_cpu_seconds = 0;

  // Copying and collating.
  Transfer transfer = Transfer::host;
  std::int64_t copied_bytes = 0;
  double collate_seconds = 0;      ///< CPU time of the loader's thread.
  double gpu_seconds = 0;          ///< In decoding and collation kernels.
  double stream_wait_seconds = 0;  ///< Waiting for your stream to finish with a batch's memory.
  std::int64_t kernel_launches = 0;

  // Memory, in bytes.
  std::size_t ring_bytes = 0;
  std::size_t index_bytes = 0;
  std::size_t gpu_bytes = 0;

  // The network. Downloads run ahead of the batches, so these include data that is not used yet.
  std::int64_t downloaded_bytes = 0;
  std::int64_t requests = 0;
  std::int64_t retried_requests = 0;
  std::int64_t hedged_requests = 0;  ///< Slow ones that were sent a second time.
  double network_wait_seconds = 0;   ///< The part of `read_seconds` spent waiting for downloads.

  // The disk cache.
  std::int64_t cache_hit_bytes = 0;      ///< Read from it with no wait for a download.
  std::int64_t cache_evicted_bytes = 0;  ///< Removed by this loader to make room.
  std::int64_t cache_refused_bytes = 0;  ///< Not kept, for lack of room.
  std::int64_t cache_repairs = 0;        ///< Damaged parts that were found and dropped.

  // Sequences that were handed out.
  std::int64_t tokens = 0;          ///< Without padding.
  std::int64_t padding_tokens = 0;  ///< The places that padding fills.

  /// The parts of a mixture, in its order. Empty for any other source.
  std::vector<PartStats> parts{};

  [[nodiscard]] double samples_per_second() const;
  [[nodiscard]] double tokens_per_second() const;

  /// The fraction of the sequences' places that padding fills.
  [[nodiscard]] double padding_share() const;

  /// The fraction of the images that the GPU decoded.
  [[nodiscard]] double gpu_share() const;

  [[nodiscard]] Bottleneck bottleneck() const;

  /// One sentence that names the bottleneck and what would lift it.
  [[nodiscard]] std::string summary() const;

  /// What happened after `earlier` was taken from the same loader: one epoch, say.
  [[nodiscard]] Stats since(const Stats& earlier) const;
};

}  // namespace stoker
