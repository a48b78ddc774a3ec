// The order of things on the GPU, with events after a bar:
//
//   copy stream     slot, slot, ..., items | copied
//   kernel stream   wait copied, decode | decoded, wait released, collate, move | the timer's stop
//                   and once a batch is complete: mix | ready
//   user's stream   wait ready, the user's kernels | released
//
// One batch's decoding leaves much of the GPU idle, as it waits for its slowest images. So where
// the workspace has room for two, a sub-batch decodes on a stream of its own, beside the one
// before.
//
// The copy stream waits for nothing, so rings drain as long as there is scratch memory. A sub-batch
// is filled again only once the host has seen that its kernels are over. Every wait is for an event
// that is already recorded, so the streams cannot deadlock.

#include "gpu_collate/collate/gpu_backend.hpp"

#include <algorithm>
#include <utility>

#include "base/system/log.hpp"
#include "stoker/errors.hpp"

namespace stoker::gpu {
namespace {

std::int64_t count_kernels(const Work& work) {
  if (const auto* const decoding = std::get_if<DecodeWork>(&work)) {
    return DecodeWork::kMostStages - std::ranges::count(decoding->teams, 0);
  }
  return std::holds_alternative<ImageWork>(work) ? 2 : 1;
}

}  // namespace

GpuBackend::GpuBackend(std::shared_ptr<Device> device, std::shared_ptr<const Plan> plan,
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
      staging_(sizes_.staging == 0 ? nullptr : device_->allocate(sizes_.staging)),
      canvases_(sizes_.canvases == 0 ? nullptr : device_->allocate(sizes_.canvases)),
      mix_timer_(*device_, kernels_.get(), seconds_) {
  for (int i = 0; i < settings.buffers; ++i) {
    buffers_.push_back(
        {device_->allocate(sizes_.buffer), device_->make_event(false), device_->make_event(false)});
  }
  for (std::size_t i = 0; i < kSubBatches; ++i) {
    scratch_.push_back(
        {SubBatch(*device_, *plan_, sizes_.sub_batch, {workspace_.get(), sizes_.workspace},
                  {staging_.get(), sizes_.staging}, {canvases_.get(), sizes_.canvases}),
         KernelTimer(*device_, kernels_.get(), seconds_), device_->make_stream(),
         device_->make_event(false)});
  }
  for (const FieldPlan& field : plan_->fields) {
    const std::size_t bytes = std::span(field.lookup).size_bytes();
    const auto& lookup = lookups_.emplace_back(bytes == 0 ? nullptr : device_->allocate(bytes));
    if (lookup) device_->copy(lookup.get(), field.lookup.data(), bytes, kernels_.get());
  }
  device_->synchronize(kernels_.get());
}

GpuBackend::~GpuBackend() {
  try {
    device_->synchronize(kernels_.get());
    for (const Buffer& buffer : buffers_) device_->synchronize(buffer.released.get());
  } catch (const DeviceError& error) {  // Then nothing runs on the GPU any more.
    log::debug(error.what());
  }
}

void GpuBackend::detach() noexcept {
  try {
    copier_.detach();
  } catch (const DeviceError& error) {
    log::debug(error.what());
  }
}

bool GpuBackend::has_room(std::size_t slot_bytes, std::size_t pieces) {
  if (!filling().launched && !filling().work.has_room(slot_bytes, pieces)) collate();
  return is_free(filling()) && copier_.has_room();
}

void GpuBackend::take(Bytes slot, std::span<const Piece> pieces) {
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

void GpuBackend::flush(int number) {
  if (buffers_[to_size(number)].has_pieces) collate();
}

std::vector<DecodeStatus> GpuBackend::take_decode_statuses() {
  for (Scratch& scratch : scratch_) {
    if (scratch.launched && scratch.work.has_packed_images() &&
        device_->done(scratch.decoded.get())) {
      scratch.work.move_decode_statuses(decode_statuses_);
    }
  }
  return std::exchange(decode_statuses_, {});
}

// The answer only decides when work is done, and what is timed. Tests disable each query that has a
// call site, to prove that memory depends on it, so this query passes an empty one.
bool GpuBackend::is_still_read(int number) {
  return !device_->done(buffers_[to_size(number)].released.get(), Device::Site());
}

std::optional<std::uint8_t*> GpuBackend::finish(int number, std::size_t /*bytes*/,
                                                std::span<const Move>& moves,
                                                std::span<const Mix> mixes) {
  Buffer& buffer = buffers_[to_size(number)];
  while (!moves.empty()) {
    if (!is_free(filling())) return std::nullopt;
    moves = moves.subspan(filling().work.add(moves, buffer.memory.get()));
    buffer.has_pieces = true;
    if (!moves.empty()) collate();
  }
  if (buffer.has_pieces && mixes.empty()) {
    ready_after_launch_.push_back(buffer.ready.get());
    return buffer.memory.get();
  }
  flush(number);
  if (!mixes.empty()) mix_rows(buffer, mixes);
  device_->record(buffer.ready.get(), kernels_.get());
  return buffer.memory.get();
}

void GpuBackend::launch_finished() {
  if (!ready_after_launch_.empty()) collate();
}

// Copies that are still under way come before any later one into the same scratch memory.
void GpuBackend::abandon() {
  if (!filling().launched) filling().work.clear(last_workspace_);
  for (Buffer& buffer : buffers_) buffer.has_pieces = false;
}

void GpuBackend::report(Stats& stats) const {
  stats.transfer = copier_.staged() ? Transfer::staged : Transfer::pinned;
  stats.copied_bytes = copied_bytes_;
  stats.gpu_seconds = seconds_.running;
  stats.stream_wait_seconds = seconds_.waiting;
  stats.kernel_launches = launches_;
  stats.gpu_bytes = (buffers_.size() * sizes_.buffer) + (kSubBatches * sizes_.sub_batch) +
                    sizes_.workspace + sizes_.staging + sizes_.canvases;
}

void GpuBackend::hand_over(int number, Stream stream) {
  Event ready = buffers_[to_size(number)].ready.get();
  // A captured stream may not wait for work outside its graph.
  if (device_->capturing(stream)) {
    device_->synchronize(ready);
  } else {
    device_->wait(stream, ready);
  }
}

bool GpuBackend::give_back(int number, std::span<const Stream> streams) {
  const auto is_captured = [this](Stream stream) { return device_->capturing(stream); };
  if (std::ranges::any_of(streams, is_captured)) return false;
  Event released = buffers_[to_size(number)].released.get();
  if (streams.size() == 1) {
    device_->record(released, streams.front());
    return true;
  }
  // A stream of ours waits for them all, so that none of the user's has to wait for another.
  for (Stream stream : streams) {
    device_->record(released, stream);
    device_->wait(junction_.get(), released);
  }
  device_->record(released, junction_.get());
  return true;
}

void GpuBackend::read(const void* from, std::span<std::byte> to, Stream stream) {
  if (!to.empty()) device_->copy(to.data(), from, to.size(), stream);
  device_->synchronize(stream);
}

// Whether a sub-batch can be filled. One whose kernels are over is cleared for that.
bool GpuBackend::is_free(Scratch& scratch) {
  if (!scratch.launched) return true;
  if (!scratch.timer.is_idle()) return false;
  scratch.work.move_decode_statuses(decode_statuses_);
  scratch.work.clear(last_workspace_);
  scratch.launched = false;
  return true;
}

bool GpuBackend::will_wait_for_user() {
  for (int number = 0; number < std::ssize(buffers_); ++number) {
    if (buffers_[to_size(number)].has_pieces && is_still_read(number)) return true;
  }
  return false;
}

// Launches the sub-batch being filled, and turns to the next.
void GpuBackend::collate() {
  Scratch& scratch = filling();
  const std::vector<Work> launches = scratch.work.upload(lookups_, copier_.stream());
  device_->record(copied_.get(), copier_.stream());
  device_->wait(kernels_.get(), copied_.get());
  const bool has_packed = scratch.work.has_packed_images();
  const bool awaits_user = will_wait_for_user();
  scratch.timer.start(/*measure=*/has_packed || scratch.timer.is_due() || awaits_user);

  // Decoding writes to no buffer, so the first wave of it need not wait for the user's stream.
  const auto is_decoding = [](const Work& work) {
    return std::holds_alternative<DecodeWork>(work);
  };
  const auto rest = std::ranges::find_if_not(launches, is_decoding);
  if (has_packed) {
    decode_first_wave(scratch, {launches.begin(), rest});
    scratch.timer.pause();
  }

  for (Buffer& buffer : buffers_) {
    if (buffer.has_pieces) device_->wait(kernels_.get(), buffer.released.get());
    buffer.has_pieces = false;
  }
  scratch.timer.resume();
  for (const Work& work : std::span(rest, launches.end())) launch(work, kernels_.get());
  if (std::any_of(rest, launches.end(), is_decoding)) {
    device_->record(scratch.decoded.get(), kernels_.get());
  }
  scratch.timer.stop();
  for (Event ready : ready_after_launch_) device_->record(ready, kernels_.get());
  ready_after_launch_.clear();
  scratch.launched = true;
  ++launched_sub_batches_;
  last_workspace_ = scratch.work.workspace_used();
  last_awaits_user_ = awaits_user;
}

// Behind a sub-batch that waits for the user there is no hurry, and the timer would miss the work.
void GpuBackend::decode_first_wave(Scratch& scratch, std::span<const Work> launches) {
  const bool is_aside = !last_awaits_user_ && scratch.work.begins_outside(last_workspace_);
  Stream stream = is_aside ? scratch.aside.get() : kernels_.get();
  if (is_aside) device_->wait(stream, copied_.get());
  for (const Work& work : launches) launch(work, stream);
  device_->record(scratch.decoded.get(), stream);
  if (is_aside) device_->wait(kernels_.get(), scratch.decoded.get());
}

// It needs no wait for the user's stream: the launch that wrote the rows has waited already.
void GpuBackend::mix_rows(const Buffer& buffer, std::span<const Mix> mixes) {
  mix_timer_.start(/*measure=*/mix_timer_.is_idle() && mix_timer_.is_due());
  for (const Mix& mix : mixes) launch(MixWork{buffer.memory.get(), mix}, kernels_.get());
  mix_timer_.stop();
}

void GpuBackend::launch(const Work& work, Stream stream) {
  device_->launch(work, stream);
  launches_ += count_kernels(work);
}

}  // namespace stoker::gpu
