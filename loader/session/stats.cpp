#include "stoker/stats.hpp"

#include <algorithm>

#include "base/text/text.hpp"

namespace stoker {
namespace {

double fraction(double part, double whole) { return whole > 0 ? std::min(1.0, part / whole) : 0; }

double busy_seconds(const Stats& stats) {
  return stats.read_seconds + stats.decode_seconds + stats.transform_seconds;
}

/// The share of the loop's time in which the workers had work, and room for it.
double worker_load(const Stats& stats) {
  return fraction(busy_seconds(stats), stats.seconds * std::max(1, stats.workers));
}

double percent(double part, double whole) { return 100 * fraction(part, whole); }

bool waits_for_downloads(const Stats& stats) {
  return stats.network_wait_seconds > stats.read_seconds / 2;
}

/// What is slow, given that the workers mostly read.
Bottleneck slow_reader(const Stats& stats) {
  if (waits_for_downloads(stats)) {
    const bool lacks_room = stats.cache_refused_bytes > stats.downloaded_bytes / 10;
    return lacks_room ? Bottleneck::cache : Bottleneck::network;
  }
  return stats.cache_hit_bytes > stats.read_bytes / 2 ? Bottleneck::cache : Bottleneck::storage;
}

std::string_view network_advice(const Stats& stats) {
  if (stats.retried_requests > stats.requests / 20) {
    return "many requests failed and were tried again, so the server may be overloaded";
  }
  if (stats.downloaded_bytes < stats.requests * (std::int64_t{512} << 10)) {
    return "a block shuffle with a window, over shards, would make fewer and larger requests";
  }
  if (stats.cache_evicted_bytes > stats.downloaded_bytes / 2) {
    return "a cache that holds all the data (STOKER_CACHE_SIZE) would spare later epochs this";
  }
  return "later epochs read from the cache";
}

std::string network_summary(const Stats& stats) {
  const double rate =
      stats.seconds > 0 ? static_cast<double>(stats.downloaded_bytes) / stats.seconds : 0;
  return fmt::format(
      "Limited by the network: waiting for downloads, at {}/s, took {:.0f}% of the workers' busy "
      "time; {}.",
      format_bytes(static_cast<std::uint64_t>(rate)),
      percent(stats.network_wait_seconds, busy_seconds(stats)), network_advice(stats));
}

std::string cache_summary(const Stats& stats) {
  if (waits_for_downloads(stats)) {
    return fmt::format(
        "Limited by the cache: it had no room for {}, so downloads could not run ahead; free some "
        "of its disk, or set STOKER_CACHE_SIZE or STOKER_CACHE_DIR.",
        format_bytes(static_cast<std::uint64_t>(stats.cache_refused_bytes)));
  }
  const bool copies = stats.worker_cpu_seconds > 0.9 * busy_seconds(stats);
  return fmt::format(
      "Limited by the cache: reading it took {:.0f}% of the workers' busy time; {}.",
      percent(stats.read_seconds, busy_seconds(stats)),
      copies ? "it is in memory, so more workers would help, if there are cores for them"
             : "a faster disk (STOKER_CACHE_DIR) would help");
}

}  // namespace

double Stats::samples_per_second() const {
  return seconds > 0 ? static_cast<double>(samples) / seconds : 0;
}

double Stats::tokens_per_second() const {
  return seconds > 0 ? static_cast<double>(tokens) / seconds : 0;
}

double Stats::padding_share() const {
  return fraction(static_cast<double>(padding_tokens),
                  static_cast<double>(tokens + padding_tokens));
}

double Stats::gpu_share() const {
  return fraction(static_cast<double>(gpu_images), static_cast<double>(images));
}

Bottleneck Stats::bottleneck() const {
  if (batches == 0) return Bottleneck::unknown;
  // A loop that only queues GPU work waits for batches even when that work is what is slow.
  const double workers_busy = worker_load(*this);
  if (fraction(wait_seconds, seconds) < 0.1) return Bottleneck::consumer;
  if (workers_busy < 0.8) {
    if (fraction(stream_wait_seconds, seconds) > 0.5) return Bottleneck::consumer;
    if (fraction(collate_seconds, seconds) > workers_busy && collate_seconds >= gpu_seconds) {
      return Bottleneck::collation;
    }
    const bool rings_full = ring_wait_seconds > busy_seconds(*this) / 4;
    if (transfer != Transfer::host &&
        (rings_full || fraction(gpu_seconds, seconds) > workers_busy)) {
      return Bottleneck::gpu;
    }
    if (fraction(wait_seconds, seconds) < 1 - workers_busy) return Bottleneck::consumer;
  }
  return read_seconds > decode_seconds + transform_seconds ? slow_reader(*this)
                                                           : Bottleneck::decoding;
}

std::string Stats::summary() const {
  switch (bottleneck()) {
    case Bottleneck::unknown: break;
    case Bottleneck::network: return network_summary(*this);
    case Bottleneck::cache: return cache_summary(*this);
    case Bottleneck::storage:
      if (worker_cpu_seconds > 0.9 * busy_seconds(*this)) {
        return fmt::format(
            "Limited by the source, though not by a disk: making samples or copying files out of "
            "the page cache took {:.0f}% of the workers' busy time; more workers would help, if "
            "there are cores for them.",
            percent(read_seconds, busy_seconds(*this)));
      }
      return fmt::format(
          "Limited by storage: reading files took {:.0f}% of the workers' busy time; a faster disk "
          "would help, and more workers keep more reads in flight.",
          percent(read_seconds, busy_seconds(*this)));
    case Bottleneck::decoding:
      if (worker_load(*this) < 0.6) {
        return fmt::format(
            "Limited by decoding, though the workers were busy only {:.0f}% of the time: the run "
            "was short, or there are more workers than cores, or than prefetch has work for.",
            100 * worker_load(*this));
      }
      return fmt::format(
          "Limited by decoding: it took {:.0f}% of the workers' busy time; more workers would "
          "help, if there are cores for them.",
          percent(decode_seconds + transform_seconds, busy_seconds(*this)));
    case Bottleneck::gpu:
      return fmt::format(
          "Limited by the GPU: workers waited for its copies and kernels, and were busy {:.0f}% of "
          "the time.",
          100 * worker_load(*this));
    case Bottleneck::consumer:
      return fmt::format(
          "Limited by the consumer: the loader keeps up, with its workers busy {:.0f}% of the "
          "time.",
          100 * worker_load(*this));
    case Bottleneck::collation:
      return fmt::format(
          "Limited by collation: putting batches together took {:.0f}% of the loader thread's "
          "time; a GPU, a smaller dtype or larger batches would help.",
          percent(collate_seconds, seconds));
  }
  return "No batch was taken, so nothing is known about what limits the loader.";
}

Stats Stats::since(const Stats& earlier) const {
  Stats result = *this;
  for (const auto count : {&Stats::batches,
                           &Stats::samples,
                           &Stats::bad_samples,
                           &Stats::images,
                           &Stats::gpu_images,
                           &Stats::doubted_images,
                           &Stats::worker_restarts,
                           &Stats::read_bytes,
                           &Stats::copied_bytes,
                           &Stats::kernel_launches,
                           &Stats::downloaded_bytes,
                           &Stats::requests,
                           &Stats::retried_requests,
                           &Stats::hedged_requests,
                           &Stats::cache_hit_bytes,
                           &Stats::cache_evicted_bytes,
                           &Stats::cache_refused_bytes,
                           &Stats::cache_repairs,
                           &Stats::tokens,
                           &Stats::padding_tokens}) {
    result.*count -= earlier.*count;
  }
  for (const auto time :
       {&Stats::seconds, &Stats::wait_seconds, &Stats::read_seconds, &Stats::decode_seconds,
        &Stats::transform_seconds, &Stats::ring_wait_seconds, &Stats::worker_cpu_seconds,
        &Stats::collate_seconds, &Stats::gpu_seconds, &Stats::stream_wait_seconds,
        &Stats::network_wait_seconds}) {
    result.*time -= earlier.*time;
  }
  for (std::size_t number = 0; number < std::min(parts.size(), earlier.parts.size()); ++number) {
    PartStats& part = result.parts[number];
    part.samples -= earlier.parts[number].samples;
    part.share = fraction(static_cast<double>(part.samples), static_cast<double>(result.samples));
    part.passes -= earlier.parts[number].passes;
  }
  return result;
}

}  // namespace stoker
