#include "loader/session/settings.hpp"

#include <algorithm>

#include "base/system/log.hpp"
#include "base/text/text.hpp"
#include "base/text/url.hpp"
#include "loader/feeds/daemon_feed.hpp"
#include "loader/feeds/in_process_feed.hpp"
#include "stoker/errors.hpp"
#include "workers/pool/program.hpp"

namespace stoker {
namespace {

constexpr int kMostWorkers = 1024;
constexpr int kManyCores = 8;
constexpr int kMostPrefetch = 4096;
constexpr int kMostRanks = 1 << 24;
constexpr int kUsualPrefetch = 4;
constexpr std::size_t kRoomForMoreBatches = std::size_t{512} << 20;

// A request through the daemon takes longer, so more small batches must be in flight to hide that.
constexpr std::size_t kMostBuffersForDaemon = 10;
constexpr std::size_t kRoomForDaemon = std::size_t{128} << 20;
constexpr std::int64_t kMostRowsOfQuickBatch = 4096;

// A batch that one worker makes in less time than its task and its slot take to travel.
constexpr std::size_t kMostQuickBatches = 32;
constexpr std::size_t kRoomForQuickBatches = std::size_t{128} << 20;

void require_range(std::string_view option, int value, int least, int greatest) {
  if (value >= least && value <= greatest) return;
  throw PipelineError(
      fmt::format("{}: expected a number from {} to {}, found {}", option, least, greatest, value));
}

std::size_t ring_bytes_of(std::size_t memory, std::size_t rings) {
  if (memory / rings < kLeastRingBytes) {
    throw PipelineError(fmt::format("memory: {} is too little for {} workers, which need {} each",
                                    format_bytes(memory), rings, format_bytes(kLeastRingBytes)));
  }
  return std::min(memory / rings, kMostRingBytes) / kRingPage * kRingPage;
}

/// `image_folder /data/train`, or for a user's own `source "gen"`.
std::string name_of(const SourceSpec& spec) {
  if (const auto* const own = std::get_if<UserSpec>(&spec)) {
    return fmt::format("source \"{}\"", own->name);
  }
  if (const auto* const mixture = std::get_if<Mixture>(&spec)) {
    return fmt::format("mixture of {} parts", mixture->parts.size());
  }
  if (is_wrapper(spec)) return name_of(inner_sources(spec).front());
  return std::visit(
      [](const auto& source) {
        std::string name(source.name);
        if constexpr (requires { std::filesystem::path(source.path); }) {
          name += " " + without_secrets(std::filesystem::path(source.path).native());
        }
        return name;
      },
      spec);
}

}  // namespace

Settings::Settings(const Options& given, const Resources& machine)
    : options(given), resources(machine) {
  require_range("shard.world", given.shard.world, 1, kMostRanks);
  require_range("shard.rank", given.shard.rank, 0, given.shard.world - 1);
  require_range("shard.local_world", given.shard.local_world, 1, kMostRanks);
  if (given.prefetch) require_range("prefetch", *given.prefetch, 0, kMostPrefetch);
  if (given.jpeg != DecodeMode::automatic) {
    if (given.decode != DecodeMode::automatic && given.decode != given.jpeg) {
      throw PipelineError("decode and jpeg are two names for one option: set only decode");
    }
    options.decode = given.jpeg;
  }
  pool.timeout = given.timeout.count();
  if (!(pool.timeout > 0)) {
    throw PipelineError(fmt::format("timeout: expected more than 0 s, found {}", pool.timeout));
  }
  if (!given.daemon.empty()) {
    if (given.on_request) {
      throw PipelineError(
          "on_request: the daemon shares only the batches of a pipeline's own order");
    }
    if (!given.worker_program.empty()) {
      log::warn("worker_program is ignored: the daemon runs the one that it was started with");
    }
    return;
  }
  const bool may_pack = may_decode_on_gpu(options);
  // Many workers that only pack images keep the loader's thread busy, so it gets a core of its own.
  const int cores = machine.default_workers(given.shard.local_world);
  pool.workers = given.workers.value_or(may_pack && cores >= kManyCores ? cores - 1 : cores);
  require_range("workers", pool.workers, 0, kMostWorkers);
  pool.limits.spare = machine.spare_cores(given.shard.local_world);

  const std::size_t rings = to_size(std::max(1, pool.workers));
  // A packed image must fit in a slot, and a phone's photo needs a slot of twice the usual size.
  const std::size_t memory = given.memory.value_or(rings * kDefaultRingBytes * (may_pack ? 2 : 1));
  // Mapping more than the limit would succeed, and the kernel would kill the process later.
  if (memory > memory_limit()) {
    throw PipelineError(fmt::format("memory: {} for the rings of {} workers is more than {}",
                                    format_bytes(memory), rings, describe_memory_limit()));
  }
  pool.ring_bytes = ring_bytes_of(memory, rings);
  if (pool.workers > 0) {
    pool.program = find_worker_program(given.worker_program);
    pool.environment = worker_environment(given.worker_environment);
    pool.first_arguments = given.worker_arguments;
    pool.descriptors = given.worker_descriptors;
  }
}

int Settings::buffers(std::int64_t batch_size, std::optional<std::size_t> batch_bytes, bool on_gpu,
                      std::optional<int> workers) const {
  if (options.prefetch) return *options.prefetch + 1;
  const int count = workers.value_or(pool.workers);
  // Enough rows for every worker to have two tasks of about eight, and three batches to spare.
  const std::int64_t rows = std::int64_t{2} * count * std::min<std::int64_t>(8, batch_size);
  std::size_t wanted = to_size((rows + batch_size - 1) / batch_size) + 3;
  // Small batches get more buffers than usual, as far as this much memory allows.
  const std::size_t room =
      std::min(kRoomForMoreBatches,
               on_gpu && options.gpu_memory ? *options.gpu_memory / 4 : memory_limit() / 4);
  if (batch_bytes) {
    const std::size_t bytes = std::max<std::size_t>(*batch_bytes, 1);
    if (!options.daemon.empty() && batch_size <= kMostRowsOfQuickBatch) {
      wanted = std::max(wanted, std::min(kMostBuffersForDaemon, kRoomForDaemon / bytes));
    }
    wanted = std::min(wanted, room / bytes);
  } else {
    wanted = on_gpu ? 0 : std::min(wanted, to_size(count) + 1);
  }
  return std::max(kUsualPrefetch + 1, static_cast<int>(wanted));
}

int Settings::buffers_for_quick_batches(std::size_t batch_bytes) const {
  if (options.prefetch || options.on_request || !options.daemon.empty()) return 0;
  const std::size_t room = std::min(
      {kRoomForQuickBatches, options.gpu_memory.value_or(SIZE_MAX) / 8, memory_limit() / 8});
  const std::size_t wanted = std::min((2 * to_size(pool.workers)) + 1, kMostQuickBatches);
  return static_cast<int>(std::min(wanted, room / std::max<std::size_t>(batch_bytes, 1)));
}

std::size_t Settings::memory_limit() const {
  return resources.memory_for_each(options.shard.local_world).bytes;
}

std::string Settings::describe_memory_limit() const {
  const MemoryShare share = resources.memory_for_each(options.shard.local_world);
  std::string whole = fmt::format(
      "the {} of {}", share.whole < resources.memory_bytes ? "cgroup's limit" : "machine's memory",
      format_bytes(share.whole));
  if (share.bytes == share.whole) return whole;
  return fmt::format("the {} that each of {} ranks has of {}", format_bytes(share.bytes),
                     options.shard.local_world, whole);
}

std::unique_ptr<Feed> make_feed(EventLoop& loop, Feed::Listener& listener, const Settings& settings,
                                const PipelineSpec& spec) {
  if (!settings.options.daemon.empty()) {
    return make_daemon_feed(loop, listener, settings.options, spec, name_of(spec.source));
  }
  if (settings.pool.workers == 0) {
    return make_in_process_feed(loop, listener, spec, settings.pool);
  }
  PoolSettings pool = settings.pool;
  pool.source = name_of(spec.source);
  return std::make_unique<Pool>(loop, listener, std::move(pool), pack(spec));
}

}  // namespace stoker
