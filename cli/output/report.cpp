#include "cli/output/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "stoker/dtype.hpp"

namespace stoker::cli {
namespace {

std::string percent(double part, double whole) {
  return fmt::format("{:.0f}%", 100 * std::clamp(ratio(part, whole), 0.0, 1.0));
}

std::string workers_row(const Stats& stats, double seconds) {
  const double accounted =
      stats.read_seconds + stats.decode_seconds + stats.transform_seconds + stats.ring_wait_seconds;
  // Workers start before the first batch is asked for, so their time can exceed a short run's.
  const double whole = std::max(accounted, seconds * std::max(1, stats.workers));
  return table_row(
      "workers",
      fmt::format("{} reading, {} decoding, {} ops, {} waiting for ring space, {} idle",
                  percent(stats.read_seconds, whole), percent(stats.decode_seconds, whole),
                  percent(stats.transform_seconds, whole), percent(stats.ring_wait_seconds, whole),
                  percent(whole - accounted, whole)));
}

std::string loader_row(const Stats& stats, double seconds) {
  std::string text = percent(stats.collate_seconds, seconds) + " collating";
  if (stats.transfer != Transfer::host) {
    text += fmt::format(", {} in GPU kernels; {} copied ({})", percent(stats.gpu_seconds, seconds),
                        size_text(static_cast<std::size_t>(stats.copied_bytes)),
                        name_of(stats.transfer));
  }
  return table_row("loader", text);
}

std::string images_row(const Stats& stats) {
  if (stats.transfer == Transfer::host || stats.images == 0) return {};
  std::string text = percent(stats.gpu_share(), 1) + " decoded on the GPU";
  if (stats.doubted_images > 0) {
    text += fmt::format(", which gave {} back to the workers", grouped(stats.doubted_images));
  }
  return table_row("images", text);
}

std::string tokens_row(const Stats& stats, double seconds) {
  if (stats.tokens + stats.padding_tokens == 0) return {};
  return table_row("tokens", fmt::format("{} tokens/s, {} in all; {:.2f}% padding",
                                         rate_text(stats.tokens, seconds), grouped(stats.tokens),
                                         100 * stats.padding_share()));
}

std::string passes_text(const PartStats& part) {
  return part.passes < 1 ? fmt::format("{:.3g}", part.passes) : fmt::format("{:.2f}", part.passes);
}

/// Of very many parts, those that gave the most, and the one that has been through most often.
std::string part_rows(std::vector<PartStats> parts) {
  constexpr std::size_t kMostShown = 20;
  std::string rest;
  if (parts.size() > kMostShown) {
    std::ranges::stable_sort(parts, std::greater(), &PartStats::samples);
    const auto others = std::span(parts).subspan(kMostShown - 1);
    double share = 0;
    for (const PartStats& part : others) share += part.share;
    const PartStats& most = *std::ranges::max_element(others, {}, &PartStats::passes);
    rest =
        table_row("parts", fmt::format("{} others: {:.1f}% of the samples, at most {} passes ({})",
                                       grouped(std::ssize(others)), 100 * share, passes_text(most),
                                       most.name));
    parts.resize(kMostShown - 1);
  }
  std::string text;
  for (const PartStats& part : parts) {
    text += table_row("part", fmt::format("{}: {:.1f}% of the samples, {} passes", part.name,
                                          100 * part.share, passes_text(part)));
  }
  return text + rest;
}

std::string bytes_text(std::int64_t bytes) { return size_text(static_cast<std::size_t>(bytes)); }

std::string network_row(const Stats& stats) {
  if (stats.requests == 0) return {};
  std::string text = fmt::format("{} in {}", bytes_text(stats.downloaded_bytes),
                                 counted(stats.requests, "request", "requests"));
  if (stats.retried_requests > 0) text += ", " + grouped(stats.retried_requests) + " retried";
  if (stats.hedged_requests > 0) text += ", " + grouped(stats.hedged_requests) + " sent twice";
  return table_row("network", text + "; workers waited " + time_text(stats.network_wait_seconds));
}

std::string cache_row(const Stats& stats) {
  if (stats.requests == 0 && stats.cache_hit_bytes == 0) return {};
  std::string text = bytes_text(stats.cache_hit_bytes) + " read without waiting";
  if (stats.cache_evicted_bytes > 0)
    text += ", " + bytes_text(stats.cache_evicted_bytes) + " evicted";
  if (stats.cache_refused_bytes > 0)
    text += ", no room for " + bytes_text(stats.cache_refused_bytes);
  if (stats.cache_repairs > 0) {
    text += ", " + counted(stats.cache_repairs, "damaged part", "damaged parts") + " dropped";
  }
  return table_row("cache", text);
}

std::string memory_row(const Stats& stats) {
  std::string text = fmt::format("{} of rings, {} of index", size_text(stats.ring_bytes),
                                 size_text(stats.index_bytes));
  if (stats.gpu_bytes > 0) text += fmt::format(", {} on the GPU", size_text(stats.gpu_bytes));
  return table_row("memory", text);
}

}  // namespace

std::string grouped(std::int64_t number) {
  std::string text = std::to_string(number);
  const std::size_t sign = number < 0 ? 1 : 0;
  for (std::size_t end = text.size(); end > sign + 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string counted(std::int64_t number, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", grouped(number), number == 1 ? one : many);
}

std::string rate_text(std::int64_t count, double seconds) {
  const double rate = ratio(static_cast<double>(count), seconds);
  return rate < 10 ? fmt::format("{:.1f}", rate) : grouped(std::llround(rate));
}

std::string size_text(std::size_t bytes) {
  constexpr std::array units = {"B", "KiB", "MiB", "GiB", "TiB"};
  auto size = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < units.size(); ++unit) size /= 1024;
  return fmt::format("{:.{}f} {}", size, unit == 0 ? 0 : 1, units.at(unit));
}

std::string time_text(double seconds) {
  return seconds < 1 ? fmt::format("{:.1f} ms", 1000 * seconds) : fmt::format("{:.2f} s", seconds);
}

std::string table_row(std::string_view name, std::string_view value) {
  return fmt::format("  {:<12} {}\n", name, value);
}

std::string report(const Stats& stats, double seconds, Device device, std::string_view more_rows) {
  std::string text = fmt::format("{} in {}, {}: {} samples/s on {} with {}\n",
                                 counted(stats.samples, "sample", "samples"),
                                 counted(stats.batches, "batch", "batches"), time_text(seconds),
                                 rate_text(stats.samples, seconds), device.to_string(),
                                 counted(stats.workers, "worker", "workers"));
  if (stats.batches > 0) {
    std::string start = "first batch after " + time_text(stats.first_batch_seconds);
    if (device.is_cuda()) start += ", CUDA ready after " + time_text(stats.device_ready_seconds);
    text += table_row("start", start) + workers_row(stats, seconds) + loader_row(stats, seconds);
    text += tokens_row(stats, seconds) + part_rows(stats.parts);
    text += images_row(stats) + network_row(stats) + cache_row(stats);
    text += table_row("loop", percent(stats.wait_seconds, seconds) + " waiting for batches");
    text += memory_row(stats);
  }
  if (stats.bad_samples > 0 || stats.worker_restarts > 0) {
    text +=
        table_row("faults", counted(stats.bad_samples, "bad sample", "bad samples") + ", " +
                                counted(stats.worker_restarts, "worker", "workers") + " replaced");
  }
  return fmt::format("{}{}{}\n", text, more_rows, stats.summary());
}

}  // namespace stoker::cli
