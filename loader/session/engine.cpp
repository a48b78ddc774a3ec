#include "loader/session/engine.hpp"

#include <algorithm>
#include <utility>

#include "base/system/file_clock.hpp"
#include "base/system/log.hpp"
#include "base/text/text.hpp"
#include "base/text/url.hpp"
#include "data/listings/open_index.hpp"
#include "data/storage/cache/range_cache.hpp"
#include "gpu_collate/collate/gpu_backend.hpp"
#include "gpu_collate/device/cuda.hpp"
#include "loader/assembly/picture_room.hpp"
#include "loader/cpu/cpu_backend.hpp"
#include "loader/session/effort.hpp"
#include "pipeline/order/stream/stream_order.hpp"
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

/// Whether a worker has little to do for a row but to copy it into the batch's buffer. Raw bytes
/// lie outside that, and may take any amount of memory.
bool is_only_copied(const PipelineSpec& spec, const Plan& plan, const Index& index) {
  const auto is_raw = [&](const Output& output) {
    return output.part != Output::Part::packed &&
           plan.fields[output.field].form == FieldPlan::Form::host_bytes;
  };
  return !plan.has_images() && std::ranges::none_of(plan.outputs, is_raw) &&
         !index.catalog().is_stream && !has_own_code(spec.source);
}

}  // namespace

Engine::Engine(EventLoop& loop, Mailbox& mailbox, const PipelineSpec& spec,
               const Settings& settings, Stopwatch clock)
    : loop_(loop),
      mailbox_(mailbox),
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
  opened_.index = std::make_shared<const Index>(open_index(segment->bytes()));
  stats_.index_bytes = segment->bytes().size() + opened_.index->file_bytes();
  opened_.segment = std::move(segment);
  admit(opened_.index->catalog());
  opened_.plan = std::make_shared<const Plan>(compile(spec_, *opened_.index));
  opened_.order = std::make_shared<const Order>(choose_order());
  open_if_ready();
}

Order Engine::choose_order() {
  const Index& index = *opened_.index;
  const Options& options = settings_.options;
  if (index.catalog().is_stream) {
    supply_ = make_supply({loop_, *feed_, spec_, index, options, [this] {
                             if (assembler_) pump();
                           }});
    return make_stream_order(spec_, index, supply_->batcher());
  }
  if (options.on_request) return make_requested_order(spec_, index);
  return make_order(spec_, index, options.shard.rank, options.shard.world);
}

// A file dated after this has changed under the loader. It is called before any row is read.
std::int64_t Engine::last_written() const {
  const std::int64_t now = separate_file_times();
  const std::int64_t seen = opened_.index->digests().last_written;
  // The storage's clock is ahead of this machine's, so no date shows a change.
  if (seen > now) return std::numeric_limits<std::int64_t>::max();
  return seen > made_ ? now : made_;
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
  if (!varies && is_only_copied(spec_, *opened_.plan, *opened_.index)) {
    opened_.buffers = std::max(opened_.buffers, settings_.buffers_for_quick_batches(bytes));
  }
  if (gpu_) {
    const PictureRoom pictures = estimate_picture_room(spec_, *opened_.plan, rows);
    const gpu::BackendSettings sizes{.buffers = opened_.buffers,
                                     .batch_bytes = bytes,
                                     .batches_vary = varies,
                                     .slot_bytes = feed_->size().slot_bytes,
                                     .budget = settings_.options.gpu_memory,
                                     .decoding = settings_.options.decode,
                                     .rows = rows,
                                     .picture_bytes = pictures.bytes,
                                     .picture_pixels = pictures.pixels};
    auto backend = std::make_shared<gpu::GpuBackend>(gpu_, opened_.plan, sizes);
    opened_.gpu_backend = backend.get();
    opened_.backend = std::move(backend);
    return;
  }
  if (settings_.options.decode == DecodeMode::gpu) {
    log::warn(R"(decode is "gpu", but the device is the CPU, so the workers decode)");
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
    slack_ = SlackMeter::for_mode(settings_.options.decode, opened_.buffers);
  }
  assembler_ = std::make_unique<Assembler>(
      AssemblyRules{*opened_.plan, *opened_.index, opened_.order->sampler, spec_.on_error,
                    opened_.backend->capacity(),
                    gpu_ ? fmt::format("raise the option gpu_memory, or lower {}", size_key(spec_))
                         : fmt::format("lower {}, or the option prefetch", size_key(spec_)),
                    last_written()},
      *opened_.order->batcher, handoff, opened_.buffers);
  if (const Options& options = settings_.options; !supply_ && options.daemon.empty()) {
    forecaster_.emplace(*opened_.order,
                        Forecaster::Settings{options.shard.world, opened_.buffers,
                                             is_url(opened_.index->catalog().root)});
  }
  // The workers can decode while their rings are being pinned.
  submit_tasks();
  if (gpu != nullptr) gpu->attach(feed_->rings());
  publish();
  mailbox_.open(opened_);
  pump();
}

void Engine::seek(std::uint64_t run, Cursor cursor, const std::string& snapshots) {
  run_ = run;
  undelivered_ = cursor;
  if (slack_) slack_->on_seek();
  restart();
  if (supply_) supply_->seek(cursor, snapshots);
  pump();
}

// Drops every batch that has not been delivered. The next `pump` asks for them again.
void Engine::restart() {
  feed_->cancel_before(assembler_->seek(undelivered_));
  if (forecaster_) forecaster_->restart();
  for (const ClosedBatch& closed : closed_) assembler_->recycle(closed.batch.buffer);
  closed_.clear();
  for (HeldSlot& held : slots_) {
    if (held.state == HeldSlot::State::copying) held.state = HeldSlot::State::abandoned;
  }
  if (auto* const gpu = opened_.gpu_backend) gpu->abandon();
}

void Engine::on_new_rings() {
  measure_feed();
  if (!assembler_) return;
  gpu::GpuBackend* const gpu = opened_.gpu_backend;
  if (gpu != nullptr) gpu->detach();  // It waits for the copies from the old rings.
  slots_released_ += slots_in_backend();
  slots_.clear();
  restart();
  if (gpu != nullptr) gpu->attach(feed_->rings());
  pump();
}

void Engine::on_slot(Slot slot) {
  add_effort(stats_, slot.summary.effort);
  if (forecaster_) {
    const std::int64_t rows = std::ssize(slot.records) / std::ssize(opened_.plan->fields);
    forecaster_->on_rows(rows, slot.summary.effort);
  }
  slots_.push_back({std::move(slot)});
  pump_soon();
}

void Engine::on_lost(LostRow lost) {
  assembler_->lose(lost);
  pump();
}

void Engine::recycle(int buffer) {
  assembler_->recycle(buffer);
  if (slack_) slack_->on_drop(buffer, clock_.seconds());
  pump_soon();
}

// A pump makes system calls and CUDA calls however little it has to do, and small batches cost less
// than those. So one pump serves all the events that are waiting.
void Engine::pump_soon() {
  if (std::exchange(is_pump_posted_, true)) return;
  loop_.post([this] {
    is_pump_posted_ = false;
    pump();
  });
}

void Engine::pump() {
  const double began = thread_cpu_seconds();
  while (!advance()) restart();
  stats_.collate_seconds += thread_cpu_seconds() - began;
  deliver_batches();
  schedule_poll();
}

// Does all that can be done now. It stops and returns false, as do `copy_slots` and
// `release_slots`, as soon as it has discarded a slot that the feed found torn.
bool Engine::advance() {
  if (!copy_slots()) return false;
  poll_decoding();
  finish_batches();
  if (!release_slots()) return false;
  submit_tasks();
  finish_batches();  // A batch that has only padding rows is complete as soon as it opens.
  return true;
}

std::size_t Engine::slots_in_backend() const {
  const auto first_waiting = std::ranges::partition_point(
      slots_, [](const HeldSlot& held) { return held.state != HeldSlot::State::waiting; });
  return to_size(first_waiting - slots_.begin());
}

// The kernels of such a slot would have to wait for the user's stream. While one stream waits for
// another, every launch on the other can take a microsecond longer, which costs a ResNet 1 to 2%.
// So the slot stays in its ring, for as long as the user has another batch to go on with. The
// daemon's slots cannot, since it takes a client that keeps them to have stalled.
bool Engine::is_early(const Slot& slot) {
  if (slot.records.empty() || !settings_.options.daemon.empty() || !mailbox_.has_ready())
    return false;
  const std::optional<int> buffer = assembler_->buffer_of(slot.records.front().batch_id);
  return buffer && opened_.gpu_backend->is_still_read(*buffer);
}

bool Engine::copy_slots() {
  gpu::GpuBackend* const gpu = opened_.gpu_backend;
  for (std::size_t next = slots_in_backend(); next < slots_.size();) {
    const Slot& slot = slots_[next].slot;
    if (gpu != nullptr &&
        (is_early(slot) || !gpu->has_room(slot.payload.size(), slot.records.size()))) {
      break;
    }
    const gpu::TraceRange range("stoker: copy a slot");
    std::vector<Piece> pieces;
    const Feed::Read read = feed_->read(slot, [&] { pieces = assembler_->take(slot); });
    if (read == Feed::Read::done) {
      opened_.backend->take(slot.payload, pieces);
      slots_[next++].state = HeldSlot::State::copying;
    } else {
      slots_.erase(slots_.begin() + static_cast<std::ptrdiff_t>(next));
    }
    since_progress_.lap();
    if (read == Feed::Read::torn) return false;
  }
  return true;
}

void Engine::poll_decoding() {
  gpu::GpuBackend* const gpu = opened_.gpu_backend;
  if (gpu == nullptr) return;
  for (const DecodeStatus& status : gpu->take_decode_statuses()) assembler_->take(status);
  for (const int buffer : assembler_->awaiting_decoding()) gpu->flush(buffer);
}

void Engine::finish_batches() {
  for (bool more = true; more;) more = finish_next();
  if (auto* const gpu = opened_.gpu_backend) gpu->launch_finished();
}

bool Engine::finish_next() {
  if (closed_.empty() || closed_.back().slots_needed) {
    std::optional<Assembled> next = assembler_->close_next();
    if (!next) return false;
    if (next->failure) feed_->cancel_before(assembler_->first_batch_id());
    closed_.push_back({std::move(*next)});
    closed_.back().moves_left = closed_.back().batch.moves;
  }
  auto& [batch, moves_left, slots_needed] = closed_.back();
  const gpu::TraceRange range("stoker: collate a batch");
  const std::size_t bytes = batch.failure ? 0 : batch.layout.bytes();
  const auto memory = opened_.backend->finish(batch.buffer, bytes, moves_left, batch.mixes);
  if (!memory) return false;
  batch.memory = *memory;
  slots_needed = slots_released_ + slots_in_backend();
  return true;
}

bool Engine::release_slots() {
  for (const auto copied = opened_.backend->slots_copied(); slots_released_ < copied;) {
    const bool intact = feed_->release(slots_.front().slot);
    const bool matters = slots_.front().state == HeldSlot::State::copying;
    slots_.pop_front();
    ++slots_released_;
    if (matters && !intact) {
      log::debug("a slot was taken back while it was being copied; loading its batches again");
      return false;
    }
  }
  return true;
}

void Engine::submit_tasks() {
  std::vector<Task> tasks = assembler_->take_tasks();
  if (slack_) {
    const auto is_still_read = [this](int buffer) {
      return opened_.gpu_backend->is_still_read(buffer);
    };
    feed_->set_slack(
        slack_->update(assembler_->unfilled_buffers(), mailbox_.held(), is_still_read));
  }
  if (forecaster_ && forecaster_->is_active()) forecast(tasks);
  for (Task& task : tasks) {
    if (supply_) {
      for (Task& part : supply_->assign(std::move(task))) feed_->submit(std::move(part));
    } else {
      feed_->submit(std::move(task));
    }
  }
  if (supply_) supply_->follow(undelivered_, assembler_->cursor());
}

void Engine::forecast(std::span<const Task> tasks) {
  // Finding it reads the environment, which another thread of the user's may be changing.
  if (cache_ == nullptr) cache_ = &machine_cache();
  const std::uint64_t room = cache_->room_ahead() / to_size(settings_.options.shard.local_world);
  for (auto& round : forecaster_->follow(assembler_->cursor(), tasks, room)) {
    feed_->forecast(std::move(round));
  }
}

void Engine::deliver_batches() {
  const auto deliverable = [this] {
    return !closed_.empty() && closed_.front().slots_needed.value_or(UINT64_MAX) <= slots_released_;
  };
  if (deliverable() && stats_.first_batch_seconds == 0) {
    stats_.first_batch_seconds = clock_.seconds();
  }
  publish();
  for (; deliverable(); closed_.pop_front()) {
    undelivered_ = closed_.front().batch.next;
    mailbox_.deliver(run_, std::move(closed_.front().batch));
  }
}

void Engine::schedule_poll() {
  const bool waits_for_gpu = !closed_.empty() || slots_in_backend() < slots_.size() ||
                             !assembler_->awaiting_decoding().empty();
  if (waits_for_gpu) {
    poll_.fire_within(std::clamp(since_progress_.seconds() / 4, kSoonestPoll, kLatestPoll));
  } else if (!slots_.empty()) {
    // These are usually released when the next slot comes, so hurry only if a ring may be full.
    poll_.fire_within(slots_.size() + 1 < kSlots ? kLatestPoll : 4 * kSoonestPoll);
  } else if (slack_ && slack_->needs_polling() && assembler_->open_batches() > 0) {
    poll_.fire_within(kLatestPoll);
  }
}

void Engine::publish() {
  stats_.worker_restarts = feed_->restarts();
  opened_.backend->report(stats_);
  mailbox_.publish(stats_);
}

}  // namespace stoker
