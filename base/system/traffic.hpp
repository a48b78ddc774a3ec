#pragma once

#include <cstdint>

namespace stoker {

/// What the network and the cache have done. `Stats` explains each figure.
struct Traffic {
  std::int64_t downloaded_bytes = 0;
  std::int64_t requests = 0;
  std::int64_t retried_requests = 0;
  std::int64_t hedged_requests = 0;
  std::int64_t network_wait_nanoseconds = 0;
  std::int64_t cache_hit_bytes = 0;
  std::int64_t cache_evicted_bytes = 0;
  std::int64_t cache_refused_bytes = 0;
  std::int64_t cache_repairs = 0;

  using Figure = std::int64_t Traffic::*;

  static void for_each_figure(const auto& visit) {
    for (const Figure figure :
         {&Traffic::downloaded_bytes, &Traffic::requests, &Traffic::retried_requests,
          &Traffic::hedged_requests, &Traffic::network_wait_nanoseconds, &Traffic::cache_hit_bytes,
          &Traffic::cache_evicted_bytes, &Traffic::cache_refused_bytes, &Traffic::cache_repairs}) {
      visit(figure);
    }
  }
};

/// Adds to one of this process's figures, from any thread.
void count_traffic(Traffic::Figure figure, std::uint64_t amount = 1);

/// Adds to `total` what this process has counted since the last call.
void take_traffic(Traffic& total);

}  // namespace stoker
