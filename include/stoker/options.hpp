#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/device.hpp"
#include "stoker/export.hpp"

namespace stoker {

class ItemQueue;

/// This process's part of a distributed job. Ranks get disjoint samples and equally many steps.
struct STOKER_API Shard {
  int rank = 0;
  int world = 1;

  /// The rank among those on this machine, which picks the GPU. -1 if unknown.
  int local_rank = -1;

  /// The ranks on this machine, which share its cores.
  int local_world = 1;

  /// Reads the variables of torchrun or DeepSpeed, Open MPI, MPICH or Intel MPI, or srun, in that
  /// order. With none set, it returns rank 0 of 1. Throws `PipelineError` if they are malformed.
  static Shard from_environment();

  friend bool operator==(const Shard&, const Shard&) = default;
};

/// Where to decode the JPEGs that the GPU supports. The pixels are the same either way.
enum class JpegMode : std::uint8_t {
  automatic,  ///< Workers, while they keep up on spare cores; otherwise the GPU.
  workers,
  gpu,
};

inline std::span<const std::string_view> names_of(JpegMode /*tag*/) {
  static constexpr auto names = std::to_array<std::string_view>({"auto", "workers", "gpu"});
  return names;
}

/// How to load. No option but `shard` and `items` changes a byte of any batch.
struct Options {
  /// Worker processes. By default, one for each core that this rank may use, up to 64. From 8
  /// cores up, one is left for the loader's own thread if the GPU may decode. 0 decodes on a thread
  /// of this process, for debugging, and has only the built-in sources and ops.
  std::optional<int> workers{};

  Device device{};
  Shard shard{};

  /// On the CPU, workers decode everything.
  JpegMode jpeg = JpegMode::automatic;

  /// Batches loaded ahead of the one in use. The loader has memory for `prefetch + 1` batches,
  /// which is also the most that you can hold at once. By default 4, or more, within 512 MiB,
  /// where batches are too small to keep every worker busy.
  std::optional<int> prefetch{};

  /// Bytes of shared memory for all the workers' rings. By default 32 MiB a worker, or 16
  /// if `device` or `jpeg` rules out decoding on the GPU.
  std::optional<std::size_t> memory{};

  /// The most GPU memory to take, in bytes. By default it is what the batches need (832 MiB if
  /// their size depends on the data), plus 512 MiB of scratch, or 192 with `JpegMode::workers`.
  /// Augmentation, or more than 256 photos in a batch, adds to that.
  std::optional<std::size_t> gpu_memory{};

  /// A worker that spends longer than this on one sample is replaced. A read that fails is tried
  /// again for this long.
  std::chrono::duration<double> timeout = std::chrono::seconds(120);

  /// By default `$STOKER_WORKER`, or else the `stoker-worker` that came with the library.
  std::filesystem::path worker_program{};

  /// Polled by the calling thread as it waits for the loader, at least every 50 ms. If it returns
  /// true, the wait ends with `Interrupted`. This is how a program answers Ctrl-C.
  std::function<bool()> interrupt{};

  /// The socket of a `stokerd`, whose workers then load the samples, once for all the loaders that
  /// want them. `workers`, `memory` and `worker_program` are the daemon's to choose, and `timeout`
  /// is how long it may be gone or silent. `check` ignores this.
  std::filesystem::path daemon{};

  /// Loads only the batches that `Loader::request` names, for a caller that has its own sampler.
  /// That caller divides the samples among ranks, and keeps its own position.
  bool on_request = false;

  /// The stream for the source `Drawn`, from `draw`. It serves one loader.
  std::shared_ptr<ItemQueue> items{};

  // For a `worker_program` that is an interpreter, as in a binding for another language.

  /// The interpreter's own arguments. It passes `worker_main` its name and the arguments after
  /// them.
  std::vector<std::string> worker_arguments{};

  /// Variables, as `NAME=value`, in addition to this process's or in place of them.
  std::vector<std::string> worker_environment{};

  /// File descriptors that workers inherit as 8, 9 and so on. Keep them open while the loader
  /// lives.
  std::vector<int> worker_descriptors{};
};

}  // namespace stoker
