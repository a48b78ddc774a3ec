#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>

#include "workers/pool/pool.hpp"

namespace stoker::daemon {

/// The command line, checked and with the defaults worked out.
struct Configuration {
  std::filesystem::path socket;
  std::optional<gid_t> group;
  std::optional<std::string> metrics;  ///< "HOST:PORT".

  PoolSettings pool;  ///< Of each pipeline.
  double keep_warm = 300;

  int most_clients = 256;
  int most_workers = 0;
  std::size_t most_memory = 0;

  [[nodiscard]] std::size_t all_ring_bytes() const {
    return pool.ring_bytes * to_size(pool.workers);
  }
};

/// None if it only asked for help or the version, which were printed. Throws PipelineError.
std::optional<Configuration> configure(int argc, const char* const* argv);

}  // namespace stoker::daemon
