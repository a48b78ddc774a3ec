// `stoker status`

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/commands/commands.hpp"
#include "cli/output/output.hpp"
#include "cli/output/report.hpp"
#include "stoker/daemon.hpp"

namespace stoker::cli {
namespace {

std::string sharing_text(const nlohmann::json& counts) {
  const auto served = counts.at("samples_served").get<std::int64_t>();
  return fmt::format("{} served, {:.0f}% shared", counted(served, "sample", "samples"),
                     100 * ratio(counts.at("samples_shared"), static_cast<double>(served)));
}

std::string pipeline_text(const nlohmann::json& pipeline) {
  std::string text = fmt::format("\nPipeline {}: {}\n", pipeline.at("id").dump(),
                                 pipeline.at("source").get<std::string>());
  text += table_row("state", fmt::format("{}; {}, {}, {}", pipeline.at("state").get<std::string>(),
                                         counted(pipeline.at("samples"), "sample", "samples"),
                                         counted(pipeline.at("workers"), "worker", "workers"),
                                         size_text(pipeline.at("memory_bytes"))));
  text += table_row("work", sharing_text(pipeline));
  for (const auto& client : pipeline.at("clients")) {
    text += table_row("client",
                      fmt::format("process {} of user {}: {} at epoch {}, position {}; {}",
                                  client.at("pid").dump(), client.at("uid").dump(),
                                  client.at("state").get<std::string>(), client.at("epoch").dump(),
                                  grouped(client.at("position")), sharing_text(client)));
  }
  return text;
}

std::string daemon_text(const nlohmann::json& status) {
  const auto count = [&](const char* key) { return grouped(status.at(key)); };
  std::string text =
      fmt::format("stokerd {}, process {}, up for {}\n", status.at("version").get<std::string>(),
                  status.at("pid").dump(), time_text(status.at("uptime_seconds")));
  text += table_row("clients", fmt::format("{} of {}; {} refused, {} dropped", count("clients"),
                                           count("max_clients"), count("clients_refused"),
                                           count("clients_dropped")));
  text += table_row("workers", fmt::format("{} of {}; {} replaced", count("workers"),
                                           count("max_workers"), count("worker_restarts")));
  text += table_row("memory", fmt::format("{} of {}", size_text(status.at("memory_bytes")),
                                          size_text(status.at("max_memory_bytes"))));
  text += table_row("work", fmt::format("{}; {} taken back", sharing_text(status),
                                        counted(status.at("slots_taken_back"), "slot", "slots")));
  for (const auto& pipeline : status.at("pipelines")) text += pipeline_text(pipeline);
  return text;
}

}  // namespace

int execute(const StatusCommand& command) {
  const std::string json = daemon_status(command.socket);
  print(command.json ? json + "\n" : daemon_text(nlohmann::json::parse(json)));
  return kSuccess;
}

}  // namespace stoker::cli
