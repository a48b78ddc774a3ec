// The order of things on the GPU:
//
//   copy stream     slot, slot, ..., items | copied
//   kernel stream   wait copied | decode | judged, wait released | collate, move | over
//                   and once a batch is complete: mix | ready
//   user's stream   wait ready | the user's kernels | released
//
// The copy stream waits for nothing, so rings drain as long as there is scratch memory. A sub-batch
// is filled again only once the host has seen that its kernels are over. Every wait is for an event
// that is already recorded, so the streams cannot deadlock.

#include "gpu_collate/collate/gpu_backend.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/system/log.hpp"
#include "gpu_collate/collate/memory_plan.hpp"
#include "gpu_collate/collate/slot_copier.hpp"
#include "gpu_collate/collate/sub_batch.hpp"
#include "stoker/errors.hpp"

namespace stoker::gpu {
namespace {

// Timing a brief sub-batch costs as much as launching it, so the next few count as taking the same.
constexpr double kBriefSeconds = 100e-6;
constexpr std::size_t kUntimedTurns = 30;

/// The kernels that a launch runs.
std::int64_t kernels_in(const Work& work) {
  if (const auto* const scans = std::get_if<ScanWork>(&work)) {
    return ScanWork::kStages - std::ranges::count(scans->teams, 0);
  }
  return std::holds_alternative<ImageWork>(work) ? 2 : 1;
}

class GpuBackend final : public Backend {
 public:
  GpuBackend(std::shared_ptr<Device> device, std::shared_ptr<const Plan> plan,
             const BackendSettings& settings)
      : device_(std::move(device)),
        plan_(std::move(plan)),
        sizes_(plan_memory(settings, *plan_)),
        slot_bytes_(settings.slot_bytes),
        copier_(*device_),
        kernels_(device_->make_stream()),
        junction_(device_->make_stream()),
        copied_(device_->make_event(false)),
        workspace_(sizes_.workspace == 0 ? nullptr : device_->allocate(sizes_.workspace)),
        canvases_(sizes_.canvases == 0 ? nullptr : device_->allocate(sizes_.canvases)),
        mixing_(device_->make_event(true)),
        mixed_(device_->make_event(true)) {
    for (int i = 0; i < settings.buffers; ++i) {
      buffers_.push_back({device_->allocate(sizes_.buffer), device_->make_event(false),
                          device_->make_event(false)});
    }
    for (std::size_t i = 0; i < kSubBatches; ++i) {
      scratch_.push_back(
          {SubBatch(*device_, *plan_, sizes_.sub_batch, {workspace_.get(), sizes_.workspace},
                    {canvases_.get(), sizes_.canvases}),
           device_->make_event(true), device_->make_event(true), device_->make_event(true),
           device_->make_event(true), device_->make_event(false)});
    }
    for (const FieldPlan& field : plan_->fields) {
      const std::size_t bytes = std::span(field.lookup).size_bytes();
      const auto& lookup = lookups_.emplace_back(bytes == 0 ? nullptr : device_->allocate(bytes));
      if (lookup) device_->copy(lookup.get(), field.lookup.data(), bytes, kernels_.get());
    }
    device_->synchronize(kernels_.get());
  }

  GpuBackend(const GpuBackend&) = delete;
  GpuBackend& operator=(const GpuBackend&) = delete;

  ~GpuBackend() override {
    try {
      device_->synchronize(kernels_.get());
      for (const Buffer& buffer : buffers_) device_->synchronize(buffer.released.get());
    } catch (const DeviceError& error) {  // Then nothing runs on the GPU any more.
      log::debug(error.what());
    }
  }

  [[nodiscard]] stoker::Device device() const override {
    return stoker::Device::cuda(device_->ordinal());
  }
  [[nodiscard]] std::size_t capacity() const override { return sizes_.buffer; }
  [[nodiscard]] bool decodes_scans() const override { return workspace_ != nullptr; }

  void attach(std::span<const MutableBytes> rings) override { copier_.attach(rings, slot_bytes_); }

  void detach() noexcept override {
    try {
      copier_.detach();
    } catch (const DeviceError& error) {
      log::debug(error.what());
    }
  }

  bool has_room(std::size_t bytes, std::size_t pieces) override {
    if (!filling().launched && !filling().work.has_room(bytes, pieces)) collate();
    return is_free(filling()) && copier_.has_room();
  }

  void take(Bytes slot, std::span<const Piece> pieces) override {
    if (pieces.empty()) slot = {};
    SubBatch& work = filling().work;
    std::uint8_t* const on_device = work.allocate(slot.size());
    copier_.copy(slot, on_device);
    copied_bytes_ += std::ssize(slot);
    for (const Piece& piece : pieces) {
      Buffer& buffer = buffers_[to_size(piece.buffer)];
      buffer.has_pieces = true;
      work.add(piece, on_device, buffer.memory.get());
    }
  }

  std::uint64_t slots_copied() override { return copier_.finished(); }

  void flush(int number) override {
    if (buffers_[to_size(number)].has_pieces) collate();
  }

  std::vector<Verdict> take_verdicts() override {
    for (Scratch& scratch : scratch_) {
      if (scratch.launched && scratch.work.has_verdicts() && device_->done(scratch.judged.get())) {
        scratch.work.collect(verdicts_);
      }
    }
    return std::exchange(verdicts_, {});
  }

  bool is_still_read(int number) override {
    return !device_->done(buffers_[to_size(number)].released.get());
  }

  std::optional<std::uint8_t*> finish(int number, std::size_t /*bytes*/,
                                      std::span<const Move>& moves,
                                      std::span<const Mix> mixes) override {
    Buffer& buffer = buffers_[to_size(number)];
    while (!moves.empty()) {
      if (!is_free(filling())) return std::nullopt;
      moves = moves.subspan(filling().work.add(moves, buffer.memory.get()));
      buffer.has_pieces = true;
      collate();
    }
    flush(number);
    if (!mixes.empty()) mix_rows(buffer, mixes);
    device_->record(buffer.ready.get(), kernels_.get());
    return buffer.memory.get();
  }

  // Copies that are still under way come before any later one into the same scratch memory.
  void abandon() override {
    if (!filling().launched) filling().work.clear();
    for (Buffer& buffer : buffers_) buffer.has_pieces = false;
  }

  void report(Stats& stats) const override {
    stats.transfer = copier_.staged() ? Transfer::staged : Transfer::pinned;
    stats.copied_bytes = copied_bytes_;
    stats.gpu_seconds = gpu_seconds_;
    stats.stream_wait_seconds = stream_wait_seconds_;
    stats.kernel_launches = launches_;
    stats.gpu_bytes = (buffers_.size() * sizes_.buffer) + (kSubBatches * sizes_.sub_batch) +
                      sizes_.workspace + sizes_.canvases;
  }

  void hand_over(int number, Stream stream) override {
    Event ready = buffers_[to_size(number)].ready.get();
    // A captured stream may not wait for work outside its graph.
    if (device_->capturing(stream)) {
      device_->synchronize(ready);
    } else {
      device_->wait(stream, ready);
    }
  }

  bool give_back(int number, std::span<const Stream> streams) override {
    const auto is_captured = [this](Stream stream) { return device_->capturing(stream); };
    if (std::ranges::any_of(streams, is_captured)) return false;
    Event released = buffers_[to_size(number)].released.get();
    if (streams.size() == 1) {
      device_->record(released, streams.front());
      return true;
    }
    // They meet on a stream of ours, so that none of the user's waits for another.
    for (Stream stream : streams) {
      device_->record(released, stream);
      device_->wait(junction_.get(), released);
    }
    device_->record(released, junction_.get());
    return true;
  }

  void read(const void* from, std::span<std::byte> to, Stream stream) override {
    if (!to.empty()) device_->copy(to.data(), from, to.size(), stream);
    device_->synchronize(stream);
  }

 private:
  struct Buffer {
    Owned<std::uint8_t> memory;
    Owned<CUevent_st> ready;
    Owned<CUevent_st> released;
    bool has_pieces = false;  ///< In the sub-batch being filled.
  };

  struct Scratch {
    SubBatch work;
    Owned<CUevent_st> copied;   ///< Its slots are on the GPU.
    Owned<CUevent_st> decoded;  ///< What writes to no buffer has run.
    Owned<CUevent_st> started;  ///< The user has finished with its buffers.
    Owned<CUevent_st> over;
    Owned<CUevent_st> judged;  ///< All its verdicts are in.
    bool has_scans = false;
    bool timed = false;
    bool launched = false;
  };

  Scratch& filling() { return scratch_[turn_ % kSubBatches]; }

  bool is_free(Scratch& scratch) {
    if (!scratch.launched) return true;
    if (!device_->done(scratch.over.get())) return false;
    if (scratch.timed) read_timers(scratch);
    gpu_seconds_ += last_run_;
    stream_wait_seconds_ += last_wait_;
    scratch.work.collect(verdicts_);
    scratch.work.clear();
    scratch.launched = false;
    return true;
  }

  /// It decides only what is timed and guards no memory, so it names no site.
  bool waits_for_user() {
    return std::ranges::any_of(buffers_, [this](const Buffer& buffer) {
      return buffer.has_pieces && !device_->done(buffer.released.get(), Device::Site());
    });
  }

  void read_timers(const Scratch& scratch) {
    Event decoded = scratch.has_scans ? scratch.decoded.get() : scratch.copied.get();
    last_wait_ = device_->seconds_between(decoded, scratch.started.get());
    last_run_ = device_->seconds_between(scratch.started.get(), scratch.over.get());
    if (scratch.has_scans) last_run_ += device_->seconds_between(scratch.copied.get(), decoded);
    next_timed_turn_ = last_run_ + last_wait_ < kBriefSeconds ? turn_ + kUntimedTurns : 0;
  }

  /// Launches the sub-batch being filled, and turns to the next.
  void collate() {
    Scratch& scratch = filling();
    const std::vector<Work> launches = scratch.work.upload(lookups_, copier_.stream());
    device_->record(copied_.get(), copier_.stream());
    device_->wait(kernels_.get(), copied_.get());
    scratch.has_scans = scratch.work.has_verdicts();
    scratch.timed = scratch.has_scans || turn_ >= next_timed_turn_ || waits_for_user();
    if (scratch.timed) device_->record(scratch.copied.get(), kernels_.get());

    // Decoding comes before the wait for the user's stream, so that the verdicts need not wait too.
    const auto decodes = [](const Work& work) { return std::holds_alternative<ScanWork>(work); };
    const auto rest = std::ranges::find_if_not(launches, decodes);
    const bool has_more_waves = std::any_of(rest, launches.end(), decodes);
    if (scratch.has_scans) {
      launch_all({launches.begin(), rest});
      device_->record(scratch.decoded.get(), kernels_.get());
      if (!has_more_waves) device_->record(scratch.judged.get(), kernels_.get());
    }

    for (Buffer& buffer : buffers_) {
      if (buffer.has_pieces) device_->wait(kernels_.get(), buffer.released.get());
      buffer.has_pieces = false;
    }
    if (scratch.timed) device_->record(scratch.started.get(), kernels_.get());
    launch_all({rest, launches.end()});
    if (has_more_waves) device_->record(scratch.judged.get(), kernels_.get());
    device_->record(scratch.over.get(), kernels_.get());
    scratch.launched = true;
    ++turn_;
  }

  /// The rows that it touches have had pieces, so the kernel stream has waited for the buffer.
  /// While the last mixes that were timed are under way, these count as taking the same.
  void mix_rows(const Buffer& buffer, std::span<const Mix> mixes) {
    if (is_timing_mixes_ && device_->done(mixed_.get())) {
      last_mixes_ = device_->seconds_between(mixing_.get(), mixed_.get());
      is_timing_mixes_ = false;
    }
    if (!is_timing_mixes_) device_->record(mixing_.get(), kernels_.get());
    for (const Mix& mix : mixes) launch(MixWork{buffer.memory.get(), mix});
    if (!std::exchange(is_timing_mixes_, true)) device_->record(mixed_.get(), kernels_.get());
    gpu_seconds_ += last_mixes_;
  }

  void launch_all(std::span<const Work> launches) {
    for (const Work& work : launches) launch(work);
  }

  void launch(const Work& work) {
    device_->launch(work, kernels_.get());
    launches_ += kernels_in(work);
  }

  std::shared_ptr<Device> device_;
  std::shared_ptr<const Plan> plan_;
  MemoryPlan sizes_;
  std::size_t slot_bytes_;
  SlotCopier copier_;
  Owned<CUstream_st> kernels_;
  Owned<CUstream_st> junction_;
  Owned<CUevent_st> copied_;
  Owned<std::uint8_t> workspace_;
  Owned<std::uint8_t> canvases_;
  Owned<CUevent_st> mixing_;
  Owned<CUevent_st> mixed_;
  std::vector<Buffer> buffers_;
  std::deque<Scratch> scratch_;
  std::vector<Owned<std::uint8_t>> lookups_;
  std::size_t turn_ = 0;
  std::vector<Verdict> verdicts_;

  std::int64_t copied_bytes_ = 0;
  std::int64_t launches_ = 0;
  double gpu_seconds_ = 0;
  double stream_wait_seconds_ = 0;
  double last_run_ = 0;
  double last_wait_ = 0;
  std::size_t next_timed_turn_ = 0;
  double last_mixes_ = 0;
  bool is_timing_mixes_ = false;
};

}  // namespace

std::unique_ptr<Backend> make_backend(std::shared_ptr<Device> device,
                                      std::shared_ptr<const Plan> plan,
                                      const BackendSettings& settings) {
  return std::make_unique<GpuBackend>(std::move(device), std::move(plan), settings);
}

}  // namespace stoker::gpu
