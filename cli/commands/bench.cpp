// `stoker bench`

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.hpp"
#include "cli/commands/measurement.hpp"
#include "cli/input.hpp"
#include "cli/output/output.hpp"
#include "cli/output/report.hpp"

namespace stoker::cli {
namespace {

using Json = nlohmann::ordered_json;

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
