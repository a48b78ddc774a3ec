#pragma once

// What the daemon is doing, as JSON and as metrics.

#include <cstdint>
#include <string>
#include <vector>

#include "daemon/configuration.hpp"
#include "daemon/sharing/counters.hpp"

namespace stoker::daemon {

struct ClientStatus {
  pid_t pid = 0;
  uid_t uid = 0;
  std::string_view state = "waiting";
  Place place{};
  std::int64_t samples_served = 0;
  std::int64_t samples_shared = 0;
};

struct PipelineStatus {
  std::uint64_t id = 0;
  std::string source;
  std::string_view state;
  std::int64_t samples = 0;
  std::size_t memory_bytes = 0;
  Counters counters;
  std::vector<ClientStatus> clients;
};

struct Status {
  const Configuration& configuration;
  double uptime_seconds = 0;
  int clients = 0;
  int workers = 0;
  std::size_t memory_bytes = 0;
  std::int64_t clients_refused = 0;
  std::int64_t clients_dropped = 0;
  Counters counters{};  ///< With those of the pipelines that have ended.
  std::vector<PipelineStatus> pipelines{};
};

std::string as_json(const Status& status);

/// In Prometheus's text format. It names no path and no user, since anyone may ask for it.
std::string as_metrics(const Status& status);

}  // namespace stoker::daemon
