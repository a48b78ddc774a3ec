#include "cli/commands/measurement.hpp"

#include <algorithm>
#include <ctime>
#include <optional>

#include "base/system/clock.hpp"
#include "cli/input.hpp"

namespace stoker::cli {
namespace {

// Batches pile up while CUDA starts. Counting those would overstate the rate.
constexpr double kWarmUpSeconds = 0.5;
constexpr std::int64_t kWarmUpBatches = 8;

double process_cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

/// The counters as the warm-up ends.
struct Baseline {
  Stats stats;
  double cpu_seconds = process_cpu_seconds();
  Stopwatch since{};
};

}  // namespace

Measurement measure(const Pipeline& pipeline, const Options& options, double seconds) {
  Loader loader(pipeline, options);
  Measurement result{.device = loader.device()};
  const std::int64_t warm_up_batches =
      std::max(kWarmUpBatches, std::int64_t{options.prefetch.value_or(0)} + 1);
  std::int64_t taken = 0;
  std::optional<Baseline> baseline;
  const Stopwatch warm_up;
  Stopwatch wait;

  take_batches(loader, [&](const Batch& batch) {
    if (baseline) {
      result.waits.push_back(wait.seconds());
      if (batch.step() == 0) result.epoch_start_waits.push_back(result.waits.back());
      if (baseline->since.seconds() >= seconds) {
        wait_until_finished(batch);
        result.seconds = baseline->since.seconds();
        result.cpu_seconds = process_cpu_seconds() - baseline->cpu_seconds;
        result.stats = loader.stats().since(baseline->stats);
        return false;
      }
    } else if (++taken >= warm_up_batches && warm_up.seconds() >= kWarmUpSeconds) {
      wait_until_finished(batch);
      baseline = Baseline{loader.stats()};
    }
    wait = {};
    return true;
  });

  // With no worker process, the decoding thread is already in this process's time.
  if (result.stats.workers > 0) result.cpu_seconds += result.stats.worker_cpu_seconds;
  return result;
}

}  // namespace stoker::cli
