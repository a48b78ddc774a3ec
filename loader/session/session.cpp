#include "loader/session/session.hpp"

#include <algorithm>

#include "base/system/log.hpp"
#include "base/text/text.hpp"
#include "loader/session/lease.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

/// A mixture's epoch may be so long that no run could reach a fraction of it.
std::int64_t samples_for_error_rate(const Order& order) {
  return std::min(order.sampler.size(), order.samples_in_parts.value_or(INT64_MAX));
}

}  // namespace

std::shared_ptr<Loader::Session> Loader::Session::make(const Pipeline& pipeline,
                                                       const Options& options,
                                                       const GpuOpener& opener,
                                                       const Resources& machine) {
  // A forked child has no thread to join, and the workers, sockets and GPU are still the parent's.
  return {new Session(pipeline, options, opener, machine), [](Session* session) {
            if (session->owner().is_this_process()) delete session;
          }};
}

Loader::Session::Session(const Pipeline& pipeline, const Options& options, const GpuOpener& opener,
                         const Resources& machine)
    : spec_(spec_of(pipeline)),
      settings_(options, machine),
      drawing_(Drawing::start(spec_, settings_)),
      mailbox_(std::make_shared<Mailbox>()),
      thread_(*mailbox_, spec_, settings_, clock_),
      position_(open(opener)),
      error_limit_(spec_, samples_for_error_rate(*opened().order), options.shard.world),
      parts_(opened().order->part_starts, position_.state()) {
  require_batches(0);
}

Position Loader::Session::open(const GpuOpener& opener) {
  const Options& options = settings_.options;
  const auto current = options.device == Device::cpu() ? std::nullopt : gpu::current_device();
  thread_.post(
      [&options, opener, current](Engine& engine) { engine.use_device(opener(options, current)); });
  const Order& order = *mailbox_->wait_until_open(options.interrupt).order;
  return {*order.batcher, order.identity, /*waits_for_seek=*/drawing_ != nullptr};
}

// With a token budget the number of batches varies, so a later epoch can be the first empty one.
void Loader::Session::require_batches(std::int64_t epoch) const {
  const Order& order = *opened().order;
  const Cursor start{epoch, 0, 0};
  if (spec_.last_batch != LastBatch::discard || order.batcher->settle(start) == start) return;
  const auto& budget = spec_.order.batch_tokens;
  throw PipelineError(fmt::format(
      "there is no batch in epoch {}: {} samples do not fill a batch of {}{}{}, and last_batch "
      "\"discard\" drops them all (lower {}, or set last_batch to \"keep\")",
      epoch, order.sampler.size(),
      budget ? fmt::format("{} tokens", budget->max) : std::to_string(spec_.batch_size),
      settings_.options.shard.world > 1 ? " on every rank" : "",
      spec_.order.batch_shapes ? " in any group of batch_shapes" : "",
      budget ? "batch_tokens.max" : "batch_size"));
}

void Loader::Session::seek(std::optional<Cursor> cursor, const std::string& snapshots) {
  ++range_;
  if (!cursor) return;
  thread_.post([run = mailbox_->begin_run(), to = *cursor, snapshots](Engine& engine) {
    engine.seek(run, to, snapshots);
  });
}

std::uint64_t Loader::Session::begin_epoch(std::int64_t epoch, Stream stream) {
  seek(position_.begin_epoch(epoch));
  require_batches(epoch);
  error_limit_.reset();
  stream_ = stream;
  return range_;
}

void Loader::Session::load_state(const State& state) {
  if (opened().order->requests) {
    throw Error("a loader with on_request has no position to load; make the requests again");
  }
  seek(position_.load(state), state.snapshots);
  parts_.move_to(position_.state());
}

void Loader::Session::request(std::span<const std::int64_t> samples, std::uint64_t key) {
  const auto& requests = opened().order->requests;
  if (!requests) throw Error("request: the loader was made without the option on_request");
  position_.add(requests->add(samples, key));
  thread_.post([](Engine& engine) { engine.on_request(); });
}

Batch Loader::Session::next(std::uint64_t range) {
  if (range != range_) {
    throw Error(
        "this epoch's range was ended by a later epoch() or load_state() of its loader; "
        "two loops at once need two loaders");
  }
  if (!position_.has_next()) return {};

  const gpu::TraceRange trace("stoker: wait for a batch");
  const double asked = clock_.seconds();
  first_asked_ = first_asked_.value_or(asked);
  Assembled batch = mailbox_->take(stream_, settings_.options.interrupt);
  const int buffer = batch.buffer;
  const Cursor next = batch.next;
  position_.skip_to(next);
  if (drawing_) Drawing::on_taken(*opened().order->batcher);
  if (const auto& requests = opened().order->requests) requests->forget_before(next);
  try {
    if (batch.failure) std::rethrow_exception(batch.failure);
    DeferredState after = position_.state_at(next, std::move(batch.snapshots));
    if (batch.index.empty()) {  // It only marks the end of a stream's epoch.
      position_.handed_out(std::move(after));
      mailbox_->recycle(buffer);
      return {};
    }
    count(batch, clock_.seconds() - asked);
    parts_.add(batch.index, after);
    auto lease = std::make_shared<Batch::Lease>(mailbox_, std::move(batch), stream_, after);
    position_.handed_out(std::move(after));
    return Batch(std::move(lease));
  } catch (...) {
    mailbox_->recycle(buffer);
    throw;
  }
}

// Bad samples are counted here, as batches are handed out, so that prefetching can't change
// which batch exceeds max_error_rate.
void Loader::Session::count(const Assembled& batch, double waited) {
  const bool is_deferred = spec_.on_error == OnError::defer;
  for (const BadSample& bad : batch.errors) {
    if (is_deferred) {
      log::debug(bad.message + "; it was left to the caller");
      continue;
    }
    const std::int64_t in_row = batch.index[static_cast<std::size_t>(bad.row)];
    const char* const otherwise = in_row == bad.index ? "left out of its row" : "replaced";
    log::warn(fmt::format("{}; it was {}", bad.message, in_row < 0 ? "masked" : otherwise));
  }
  const std::scoped_lock lock(stats_mutex_);
  stats_.bad_samples += std::ssize(batch.errors);
  if (!is_deferred && error_limit_.add(batch.index, batch.errors)) {
    throw SampleError(fmt::format("{} (`stoker check` lists them); the last was {}",
                                  error_limit_.describe(), batch.errors.back().message),
                      batch.errors.back().index);
  }
  ++stats_.batches;
  stats_.samples += std::ssize(batch.index) - std::ranges::count(batch.index, -1);
  stats_.images += batch.images;
  stats_.gpu_images += batch.gpu_images;
  stats_.doubted_images += batch.doubted_images;
  stats_.tokens += batch.tokens;
  stats_.padding_tokens += batch.padding_tokens;
  stats_.wait_seconds += waited;
  stats_.seconds = clock_.seconds() - first_asked_.value_or(0);
}

Stats Loader::Session::stats() const {
  Stats stats = mailbox_->stats();
  stats.parts = parts_.report();
  const std::scoped_lock lock(stats_mutex_);
  stats.batches = stats_.batches;
  stats.samples = stats_.samples;
  stats.bad_samples = stats_.bad_samples;
  stats.images = stats_.images;
  stats.gpu_images = stats_.gpu_images;
  stats.doubted_images = stats_.doubted_images;
  stats.tokens = stats_.tokens;
  stats.padding_tokens = stats_.padding_tokens;
  stats.seconds = stats_.seconds;
  stats.wait_seconds = stats_.wait_seconds;
  return stats;
}

}  // namespace stoker
