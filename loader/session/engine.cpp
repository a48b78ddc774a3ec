#include "loader/session/engine.hpp"

#include <algorithm>
#include <utility>

#include "base/system/log.hpp"
#include "base/text/text.hpp"
#include "gpu_collate/collate/gpu_backend.hpp"
#include "gpu_collate/device/cuda.hpp"
#include "loader/cpu/cpu_backend.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

// The GPU is polled, and only while something waits for it: its callbacks are skipped after a
// fault, and a thread that blocked on it could not watch the workers.
constexpr double kSoonestPoll = 50e-6;
constexpr double kLatestPoll = 5e-3;

constexpr std::size_t kModestBudget = std::size_t{4} << 30;

std::string_view size_key(const PipelineSpec& spec) {
  return spec.order.batch_tokens ? "batch_tokens.max" : "batch_size";
}

}  // namespace

Engine::Engine(EventLoop& loop, Mailbox& mailbox, const PipelineSpec& spec,
               const Settings& settings, Stopwatch clock)
    : mailbox_(mailbox),
      spec_(spec),
      settings_(settings),
      clock_(clock),
      feed_(make_feed(loop, *this, settings, spec)),
      poll_(loop, [this] { pump(); }) {
  mailbox_.connect([this, &loop](int buffer) { loop.post([this, buffer] { recycle(buffer); }); });
}

Engine::~Engine() {
  mailbox_.connect(nullptr);
  if (auto* const gpu = opened_.gpu_backend) gpu->detach();
}

void Engine::use_device(std::shared_ptr<gpu::Device> gpu) {
  if (gpu) stats_.device_ready_seconds = clock_.seconds();
  gpu_ = std::move(gpu);
  has_device_ = true;
  open_if_ready();
}

void Engine::measure_feed() {
  stats_.workers = feed_->size().workers;
  stats_.ring_bytes = 0;
  for (const MutableBytes ring : feed_->rings()) stats_.ring_bytes += ring.size();
}

void Engine::on_index(std::shared_ptr<const Segment> segment) {
  measure_feed();
  opened_.index = std::make_shared<const Index>(segment->bytes());
  stats_.index_bytes = segment->bytes().size();
  opened_.segment = std::move(segment);
  admit(opened_.index->catalog());
  opened_.plan = std::make_shared<const Plan>(compile(spec_, *opened_.index));
  const Shard& shard = settings_.options.shard;
  opened_.order = std::make_shared<const Order>(
      settings_.options.on_request ? make_requested_order(spec_, *opened_.index)
                                   : make_order(spec_, *opened_.index, shard.rank, shard.world));
  open_if_ready();
}

// Where the storage's clock is ahead of this machine's, files that were written before the loader
// was made have later dates too, so dates tell nothing.
std::int64_t Engine::last_written() const {
  const bool is_ahead = opened_.index->digests().last_written > made_;
  return is_ahead ? std::numeric_limits<std::int64_t>::max() : made_;
}

void Engine::make_backend() {
  const std::size_t rows = to_size(opened_.order->batcher->most_rows());
  const std::size_t least = BatchLayout(*opened_.plan, rows).bytes();
  const auto most = BatchLayout::most_bytes(*opened_.plan, *opened_.index, rows);
  // One very long row must not decide the memory of every batch.
  const std::size_t modest = settings_.options.gpu_memory.value_or(kModestBudget) / 64;
  const bool varies = !most || *most - least > modest;
  const std::size_t bytes = varies ? least : *most;
  opened_.buffers = settings_.buffers(opened_.order->batcher->most_rows(),
                                      varies ? std::nullopt : std::optional(bytes), gpu_ != nullptr,
                                      stats_.workers);
  if (gpu_) {
    const gpu::BackendSettings sizes{.buffers = opened_.buffers,
                                     .batch_bytes = bytes,
                                     .batches_vary = varies,
                                     .slot_bytes = feed_->size().slot_bytes,
                                     .budget = settings_.options.gpu_memory,
                                     .decoding = settings_.options.jpeg,
                                     .rows = rows};
    auto backend = std::make_shared<gpu::GpuBackend>(gpu_, opened_.plan, sizes);
    opened_.gpu_backend = backend.get();
    opened_.backend = std::move(backend);
    return;
  }
  if (settings_.options.jpeg == JpegMode::gpu) {
    log::warn(R"(jpeg is "gpu", but the device is the CPU, so the workers decode)");
  }
  const std::size_t own_rings = settings_.options.daemon.empty() ? stats_.ring_bytes : 0;
  const std::size_t capacity = (settings_.memory_limit() - own_rings) / to_size(opened_.buffers);
  if (bytes > capacity) {
    throw PipelineError(
        fmt::format("{}: {} batches of {} and rings of {} are more than {}; lower it, or prefetch",
                    size_key(spec_), opened_.buffers, format_bytes(bytes), format_bytes(own_rings),
                    settings_.describe_memory_limit()));
  }
  opened_.backend = make_cpu_backend(opened_.buffers, capacity);
}

void Engine::open_if_ready() {
  if (!has_device_ || !opened_.plan) return;
  const gpu::TraceRange range("stoker: open");
  make_backend();
  gpu::GpuBackend* const gpu = opened_.gpu_backend;
  Handoff handoff = Handoff::finished;
  if (gpu != nullptr) handoff = gpu->decodes() ? Handoff::packed : Handoff::decoded;
  if (handoff == Handoff::packed) {
    slack_ = SlackMeter::for_mode(settings_.options.jpeg, opened_.buffers);
  }
  assembler_ = std::make_unique<Assembler>(
      AssemblyRules{*opened_.plan, *opened_.index, opened_.order->sampler, spec_.on_error,
                    opened_.backend->capacity(),
                    gpu_ ? fmt::format("raise the option gpu_memory, or lower {}", size_key(spec_))
                         : fmt::format("lower {}, or the option prefetch", size_key(spec_)),
                    last_written()},
      *opened_.order->batcher, handoff, opened_.buffers);
  // The workers can decode while their rings are being pinned.
  submit_tasks();
  if (gpu != nullptr) gpu->attach(feed_->rings());
  publish();
  mailbox_.open(opened_);
  pump();
}

void Engine::seek(std::uint64_t run, Cursor cursor) {
  run_ = run;
  undelivered_ = cursor;
  if (slack_) slack_->on_seek();
  start_again();
  pump();
}

// Drops every batch that has not been delivered, and with them all that came from earlier slots.
void Engine::start_again() {
  feed_->cancel_before(assembler_->seek(undelivered_));
  if (closed_) assembler_->recycle(closed_->buffer);
  closed_.reset();
  for (const Finished& finished : std::exchange(finished_, {})) {
    assembler_->recycle(finished.batch.buffer);
  }
  slots_void_ = slots_released_ + copying_.size();
  if (auto* const gpu = opened_.gpu_backend) gpu->abandon();
}

void Engine::on_new_rings() {
  measure_feed();
  if (!assembler_) return;
  gpu::GpuBackend* const gpu = opened_.gpu_backend;
  if (gpu != nullptr) gpu->detach();
  arrived_.clear();
  slots_released_ += std::exchange(copying_, {}).size();
  start_again();
  if (gpu != nullptr) gpu->attach(feed_->rings());
  pump();
}

void Engine::on_slot(Slot slot) {
  const Effort& effort = slot.summary.effort;
  stats_.read_bytes += effort.read_bytes;
  stats_.read_seconds += effort.read_seconds;
  stats_.decode_seconds += effort.decode_seconds;
  stats_.transform_seconds += effort.transform_seconds;
  stats_.ring_wait_seconds += effort.ring_wait_seconds;
  stats_.worker_cpu_seconds += effort.cpu_seconds;
  arrived_.push_back(std::move(slot));
  pump();
}

void Engine::on_lost(LostRow lost) {
  assembler_->lose(lost);
  pump();
}

void Engine::recycle(int buffer) {
  assembler_->recycle(buffer);
  if (slack_) slack_->on_drop(buffer, clock_.seconds());
  pump();
}

void Engine::pump() {
  const double began = thread_cpu_seconds();
  take_slots();
  const bool decoding = poll_decoding();
  finish_batches();
  release_slots();
  submit_tasks();
  finish_batches();  // One of padding rows alone is complete as it opens.
  stats_.collate_seconds += thread_cpu_seconds() - began;

  const auto deliverable = [this] {
    return !finished_.empty() && finished_.front().slots <= slots_released_;
  };
  if (deliverable() && stats_.first_batch_seconds == 0)
    stats_.first_batch_seconds = clock_.seconds();
  publish();
  for (; deliverable(); finished_.pop_front()) {
    undelivered_ = finished_.front().batch.next;
    mailbox_.deliver(run_, std::move(finished_.front().batch));
  }

  // A slot that nothing waits for is usually released when the next one comes.
  if (decoding || closed_ || !arrived_.empty() || !finished_.empty()) {
    poll_.fire_within(std::clamp(since_progress_.seconds() / 4, kSoonestPoll, kLatestPoll));
  } else if (!copying_.empty()) {
    poll_.fire_within(copying_.size() + 1 < kSlots ? kLatestPoll : 4 * kSoonestPoll);
  } else if (slack_ && slack_->needs_polling() && assembler_->open_batches() > 0) {
    poll_.fire_within(kLatestPoll);
  }
}

void Engine::take_slots() {
  gpu::GpuBackend* const gpu = opened_.gpu_backend;
  for (; !arrived_.empty(); arrived_.pop_front()) {
    Slot& slot = arrived_.front();
    if (gpu != nullptr && !gpu->has_room(slot.payload.size(), slot.records.size())) return;
    const gpu::TraceRange range("stoker: copy a slot");
    if (!feed_->is_intact(slot)) {
      if (!feed_->send_again(slot)) start_again();
    } else if (const auto pieces = read(slot)) {
      opened_.backend->take(slot.payload, *pieces);
      copying_.push_back(std::move(slot));
    } else {
      start_again();
      feed_->send_again(slot);
    }
    since_progress_.lap();
  }
}

// None if the slot was taken back as the assembler read from it, which may then hold anything.
std::optional<std::vector<Piece>> Engine::read(const Slot& slot) {
  try {
    std::vector<Piece> pieces = assembler_->take(slot);
    if (feed_->is_intact(slot)) return pieces;
  } catch (const WorkerError&) {
    if (feed_->is_intact(slot)) throw;
  }
  return std::nullopt;
}

// Returns whether some batch waits for nothing but the GPU.
bool Engine::poll_decoding() {
  gpu::GpuBackend* const gpu = opened_.gpu_backend;
  if (gpu == nullptr) return false;
  for (const DecodeStatus& status : gpu->take_decode_statuses()) assembler_->take(status);
  const std::vector<int> buffers = assembler_->awaiting_decoding();
  for (const int buffer : buffers) gpu->flush(buffer);
  return !buffers.empty();
}

void Engine::submit_tasks() {
  std::vector<Task> tasks = assembler_->take_tasks();
  if (slack_) {
    const auto is_still_read = [this](int buffer) {
      return opened_.gpu_backend->is_still_read(buffer);
    };
    feed_->set_slack(slack_->update(assembler_->open_batches(), mailbox_.held(), is_still_read));
  }
  for (Task& task : tasks) feed_->submit(std::move(task));
}

void Engine::release_slots() {
  for (const auto copied = opened_.backend->slots_copied(); slots_released_ < copied;) {
    if (!feed_->release(copying_.front()) && slots_released_ >= slots_void_) {
      log::debug("a slot was taken back while it was being copied; loading its batches again");
      start_again();
    }
    copying_.pop_front();
    ++slots_released_;
  }
}

void Engine::finish_batches() {
  for (;; closed_.reset()) {
    if (!closed_) {
      closed_ = assembler_->close_next();
      if (!closed_) return;
      moves_left_ = closed_->moves;
      if (closed_->failure) feed_->cancel_before(assembler_->first_batch_id());
    }
    const gpu::TraceRange range("stoker: collate a batch");
    const std::size_t bytes = closed_->failure ? 0 : closed_->layout.bytes();
    const auto memory =
        opened_.backend->finish(closed_->buffer, bytes, moves_left_, closed_->mixes);
    if (!memory) return;
    closed_->memory = *memory;
    finished_.push_back({std::move(*closed_), slots_released_ + copying_.size()});
  }
}

void Engine::publish() {
  stats_.worker_restarts = feed_->restarts();
  opened_.backend->report(stats_);
  mailbox_.publish(stats_);
}

}  // namespace stoker
