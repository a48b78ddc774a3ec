#pragma once

#include "shm/record.hpp"
#include "stoker/stats.hpp"

namespace stoker {

/// Adds what a worker reports to a loader's figures.
inline void add_effort(Stats& stats, const Effort& effort) {
  stats.read_bytes += effort.read_bytes;
  stats.read_seconds += effort.read_seconds;
  stats.decode_seconds += effort.decode_seconds;
  stats.transform_seconds += effort.transform_seconds;
  stats.ring_wait_seconds += effort.ring_wait_seconds;
  stats.worker_cpu_seconds += effort.cpu_seconds;

  const Traffic& traffic = effort.traffic;
  stats.network_wait_seconds += static_cast<double>(traffic.network_wait_nanoseconds) * 1e-9;
  stats.downloaded_bytes += traffic.downloaded_bytes;
  stats.requests += traffic.requests;
  stats.retried_requests += traffic.retried_requests;
  stats.hedged_requests += traffic.hedged_requests;
  stats.cache_hit_bytes += traffic.cache_hit_bytes;
  stats.cache_evicted_bytes += traffic.cache_evicted_bytes;
  stats.cache_refused_bytes += traffic.cache_refused_bytes;
  stats.cache_repairs += traffic.cache_repairs;
}

}  // namespace stoker
