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

}  // namespace

double Stats::samples_per_second() const {
  return seconds > 0 ? static_cast<double>(samples) / seconds : 0;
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
    if (fraction(collate_seconds, seconds) > workers_busy) return Bottleneck::collation;
    const bool rings_full = ring_wait_seconds > busy_seconds(*this) / 4;
    if (transfer != Transfer::host &&
        (rings_full || fraction(gpu_seconds, seconds) > workers_busy)) {
      return Bottleneck::gpu;
    }
    if (fraction(wait_seconds, seconds) < 1 - workers_busy) return Bottleneck::consumer;
  }
  return read_seconds > decode_seconds + transform_seconds ? Bottleneck::storage
                                                           : Bottleneck::decoding;
}

std::string Stats::summary() const {
  const auto percent = [](double part, double whole) { return 100 * fraction(part, whole); };
  switch (bottleneck()) {
    case Bottleneck::unknown: break;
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
  for (const auto count : {&Stats::batches, &Stats::samples, &Stats::bad_samples, &Stats::images,
                           &Stats::gpu_images, &Stats::doubted_images, &Stats::worker_restarts,
                           &Stats::read_bytes, &Stats::copied_bytes, &Stats::kernel_launches}) {
    result.*count -= earlier.*count;
  }
  for (const auto time :
       {&Stats::seconds, &Stats::wait_seconds, &Stats::read_seconds, &Stats::decode_seconds,
        &Stats::transform_seconds, &Stats::ring_wait_seconds, &Stats::worker_cpu_seconds,
        &Stats::collate_seconds, &Stats::gpu_seconds, &Stats::stream_wait_seconds}) {
    result.*time -= earlier.*time;
  }
  return result;
}

}  // namespace stoker
