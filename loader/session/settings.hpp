#pragma once

#include <memory>

#include "pipeline/spec/pipeline_spec.hpp"
#include "stoker/options.hpp"
#include "workers/pool/pool.hpp"
#include "workers/pool/resources.hpp"

namespace stoker {

/// Options, checked and with the defaults worked out. Throws PipelineError, naming the option.
struct Settings {
  Settings(const Options& given, const Resources& machine);

  /// How many batches the loader has memory for. `batch_bytes` is none if that depends on the data.
  /// `workers` are those of the feed, by default the pool's.
  [[nodiscard]] int buffers(std::int64_t batch_size, std::optional<std::size_t> batch_bytes,
                            bool on_gpu, std::optional<int> workers = {}) const;

  /// How many keep all the workers busy, if a batch is too quick to share among them. It is 0 if
  /// the options decide.
  [[nodiscard]] int buffers_for_quick_batches(std::size_t batch_bytes) const;

  /// This rank's share of the cgroup's limit, or else of the machine's memory.
  [[nodiscard]] std::size_t memory_limit() const;
  [[nodiscard]] std::string describe_memory_limit() const;

  Options options;
  Resources resources;

  /// With `workers` 0 for a feed in this process. With a daemon, only `timeout` is set.
  PoolSettings pool;
};

std::unique_ptr<Feed> make_feed(EventLoop& loop, Feed::Listener& listener, const Settings& settings,
                                const PipelineSpec& spec);

}  // namespace stoker
