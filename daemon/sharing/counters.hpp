#pragma once

#include <array>
#include <string_view>

namespace stoker::daemon {

/// What a pipeline has done, or the whole daemon.
struct Counters {
  double samples_loaded = 0;
  double samples_served = 0;
  double samples_shared = 0;
  double read_bytes = 0;
  double worker_cpu_seconds = 0;
  double worker_restarts = 0;
  double slots_taken_back = 0;
  double listings = 0;
};

struct CounterName {
  double Counters::* member;
  std::string_view key;  ///< In the status; the metric is stokerd_KEY_total.
  std::string_view help;
};

constexpr auto kCounterNames = std::to_array<CounterName>({
    {&Counters::samples_loaded, "samples_loaded", "Samples that workers have loaded."},
    {&Counters::samples_served, "samples_served", "Samples that clients were given."},
    {&Counters::samples_shared, "samples_shared",
     "Samples that clients were given from work that had already been given out."},
    {&Counters::read_bytes, "read_bytes", "Bytes that workers have read."},
    {&Counters::worker_cpu_seconds, "worker_cpu_seconds",
     "CPU time that workers spent on samples."},
    {&Counters::worker_restarts, "worker_restarts", "Workers that were replaced."},
    {&Counters::slots_taken_back, "slots_taken_back", "Slots taken back from stalled clients."},
    {&Counters::listings, "listings", "Times that a source was listed."},
});

inline Counters& operator+=(Counters& sum, const Counters& more) {
  for (const CounterName& name : kCounterNames) sum.*name.member += more.*name.member;
  return sum;
}

}  // namespace stoker::daemon
