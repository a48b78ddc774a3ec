#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "gpu_collate/collate/kernel_timer.hpp"
#include "gpu_collate/collate/memory_plan.hpp"
#include "gpu_collate/collate/slot_copier.hpp"
#include "gpu_collate/collate/sub_batch.hpp"

namespace stoker::gpu {

/// Holds batches in GPU memory. Its copies and kernels run asynchronously, so besides
/// what every back end does, it must be told of the rings, polled, and ordered with users' streams.
class GpuBackend final : public Backend {
 public:
  /// Takes all the GPU memory that it will ever use. Throws PipelineError if the budget is too
  /// small.
  GpuBackend(std::shared_ptr<Device> device, std::shared_ptr<const Plan> plan,
             const BackendSettings& settings);
  GpuBackend(const GpuBackend&) = delete;
  GpuBackend& operator=(const GpuBackend&) = delete;
  ~GpuBackend() override;

  [[nodiscard]] stoker::Device device() const override {
    return stoker::Device::cuda(device_->ordinal());
  }
  [[nodiscard]] std::size_t capacity() const override { return sizes_.buffer; }
  void take(Bytes slot, std::span<const Piece> pieces) override;
  std::uint64_t slots_copied() override { return copier_.finished(); }
  std::optional<std::uint8_t*> finish(int number, std::size_t bytes, std::span<const Move>& moves,
                                      std::span<const Mix> mixes) override;
  void report(Stats& stats) const override;
  void read(const void* from, std::span<std::byte> to, Stream stream) override;

  /// Whether pieces may be packed images.
  [[nodiscard]] bool decodes() const { return workspace_ != nullptr; }

  // On the loader's thread. Only `detach` waits.

  /// Names the memory that slots will lie in, until `detach`.
  void attach(std::span<const MutableBytes> rings) { copier_.attach(rings, slot_bytes_); }
  void detach() noexcept;

  /// Must say yes before each `take`. If it does not, ask again later.
  bool has_room(std::size_t slot_bytes, std::size_t pieces);

  /// Launches the kernels for a buffer's pieces now, without waiting for more pieces.
  void flush(int number);

  /// Batches that are finished together share their kernels. So this must follow the last `finish`,
  /// before any of them is handed over.
  void launch_finished();

  /// Those that have come since the last call. A packed image gets one some time after a `flush`.
  std::vector<DecodeStatus> take_decode_statuses();

  /// Whether the streams on which a buffer was given back have yet to finish with it.
  bool is_still_read(int number);

  /// Forgets the pieces of every buffer that is not finished.
  void abandon();

  // On any thread, for a finished buffer, and also after `detach`.

  /// Makes work that is queued on `stream` from now on see the whole batch.
  void hand_over(int number, Stream stream);

  /// Keeps the buffer from being written until the work now on these streams is done. Returns
  /// false, having done nothing, while one of them is being captured into a graph.
  bool give_back(int number, std::span<const Stream> streams);

 private:
  struct Buffer {
    Owned<std::uint8_t> memory;
    Owned<CUevent_st> ready;
    Owned<CUevent_st> released;
    bool has_pieces = false;  ///< In the sub-batch being filled.
  };

  struct Scratch {
    SubBatch work;
    KernelTimer timer;
    Owned<CUstream_st> aside;   ///< For decoding while the other sub-batch's kernels run.
    Owned<CUevent_st> decoded;  ///< All its decode statuses are in.
    bool launched = false;
  };

  Scratch& filling() { return scratch_[launched_sub_batches_ % kSubBatches]; }
  bool is_free(Scratch& scratch);
  bool will_wait_for_user();
  void collate();
  void decode_first_wave(Scratch& scratch, std::span<const Work> launches);
  void mix_rows(const Buffer& buffer, std::span<const Mix> mixes);
  void launch(const Work& work, Stream stream);

  std::shared_ptr<Device> device_;
  std::shared_ptr<const Plan> plan_;
  MemoryPlan sizes_;
  std::size_t slot_bytes_;
  SlotCopier copier_;
  Owned<CUstream_st> kernels_;
  Owned<CUstream_st> junction_;  ///< Waits for all the streams that a batch was used on.
  Owned<CUevent_st> copied_;
  Owned<std::uint8_t> workspace_;
  Owned<std::uint8_t> staging_;
  Owned<std::uint8_t> canvases_;
  KernelTimer::Seconds seconds_;
  KernelTimer mix_timer_;
  std::vector<Buffer> buffers_;
  std::deque<Scratch> scratch_;
  std::vector<Owned<std::uint8_t>> lookups_;  ///< Each field's table for `normalize`, or null.
  std::vector<Event> ready_after_launch_;  ///< Of finished batches in the sub-batch being filled.
  std::size_t launched_sub_batches_ = 0;
  Bytes last_workspace_;           ///< What the latest sub-batch uses of the workspace.
  bool last_awaits_user_ = false;  ///< Whether its kernels had to wait for the user's stream.
  std::vector<DecodeStatus> decode_statuses_;
  std::int64_t copied_bytes_ = 0;
  std::int64_t launches_ = 0;
};

}  // namespace stoker::gpu
