// `stoker bench`

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>

#include "base/system/clock.hpp"
#include "cli/commands/commands.hpp"
#include "cli/input.hpp"
#include "cli/output/output.hpp"
#include "cli/output/report.hpp"

namespace stoker::cli {
namespace {

using Json = nlohmann::ordered_json;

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

/// A period of steady loading. At both its ends, the GPU had finished every batch taken.
struct Measurement {
  Device device{};
  Stats stats{};
  double seconds = 0;

  /// Of this process and its workers.
  double cpu_seconds = 0;

  /// The seconds that the loop waited for each batch, and for each that began an epoch.
  std::vector<double> waits{};
  std::vector<double> epoch_start_waits{};
};

/// Warms up, then takes batches for at least `seconds`, across epochs. There is at least one.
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

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double cpu_seconds_per_sample(const Measurement& measured) {
  return ratio(measured.cpu_seconds, static_cast<double>(measured.stats.samples));
}

std::string as_json(const Measurement& measured) {
  const Stats& stats = measured.stats;
  const std::vector<double>& starts = measured.epoch_start_waits;
  const Json object = {
      {"samples_per_second", ratio(static_cast<double>(stats.samples), measured.seconds)},
      {"first_batch_seconds", stats.first_batch_seconds},
      {"device_ready_seconds", stats.device_ready_seconds},
      {"cpu_seconds_per_sample", cpu_seconds_per_sample(measured)},
      {"tokens_per_cpu_second", ratio(static_cast<double>(stats.tokens), measured.cpu_seconds)},
      {"device", measured.device.to_string()},
      {"workers", stats.workers},
      {"bottleneck", name_of(stats.bottleneck())},
      {"samples", stats.samples},
      {"batches", stats.batches},
      {"seconds", measured.seconds},
      {"transfer", name_of(stats.transfer)},
      {"gpu_share", stats.gpu_share()},
      {"doubted_images", stats.doubted_images},
      {"ring_bytes", stats.ring_bytes},
      {"index_bytes", stats.index_bytes},
      {"gpu_bytes", stats.gpu_bytes},
      {"gpu_seconds_per_batch", ratio(stats.gpu_seconds, static_cast<double>(stats.batches))},
      {"median_wait_seconds", median(measured.waits)},
      {"longest_wait_seconds", std::ranges::max(measured.waits)},
      {"epochs_begun", starts.size()},
      {"median_epoch_start_wait_seconds", starts.empty() ? Json() : Json(median(starts))},
      {"wait_seconds", stats.wait_seconds},
      {"read_seconds", stats.read_seconds},
      {"decode_seconds", stats.decode_seconds},
      {"transform_seconds", stats.transform_seconds},
      {"ring_wait_seconds", stats.ring_wait_seconds},
      {"worker_cpu_seconds", stats.worker_cpu_seconds},
      {"collate_seconds", stats.collate_seconds},
      {"gpu_seconds", stats.gpu_seconds},
      {"stream_wait_seconds", stats.stream_wait_seconds},
      {"read_bytes", stats.read_bytes},
      {"downloaded_bytes", stats.downloaded_bytes},
      {"requests", stats.requests},
      {"retried_requests", stats.retried_requests},
      {"hedged_requests", stats.hedged_requests},
      {"network_wait_seconds", stats.network_wait_seconds},
      {"cache_hit_bytes", stats.cache_hit_bytes},
      {"cache_evicted_bytes", stats.cache_evicted_bytes},
      {"cache_refused_bytes", stats.cache_refused_bytes},
      {"cache_repairs", stats.cache_repairs},
      {"copied_bytes", stats.copied_bytes},
      {"kernel_launches", stats.kernel_launches},
      {"bad_samples", stats.bad_samples},
      {"worker_restarts", stats.worker_restarts},
  };
  return object.dump() + "\n";
}

std::string as_text(const Measurement& measured) {
  std::string waits = fmt::format("median {}, longest {}", time_text(median(measured.waits)),
                                  time_text(std::ranges::max(measured.waits)));
  if (!measured.epoch_start_waits.empty()) {
    waits += fmt::format(", {} at an epoch's start", time_text(median(measured.epoch_start_waits)));
  }
  const std::string cpu =
      fmt::format("{:.3f} ms a sample, {:.1f} cores busy", 1000 * cpu_seconds_per_sample(measured),
                  ratio(measured.cpu_seconds, measured.seconds));
  return report(measured.stats, measured.seconds, measured.device,
                table_row("waits", waits) + table_row("CPU", cpu));
}

}  // namespace

int execute(const BenchCommand& command) {
  const Measurement measured = measure(open_pipeline(command.input.pipeline),
                                       interruptible(command.input.options), command.seconds);
  print(command.json ? as_json(measured) : as_text(measured));
  return kSuccess;
}

}  // namespace stoker::cli
