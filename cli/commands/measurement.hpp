#pragma once

#include <vector>

#include "stoker/device.hpp"
#include "stoker/options.hpp"
#include "stoker/pipeline.hpp"
#include "stoker/stats.hpp"

namespace stoker::cli {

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
Measurement measure(const Pipeline& pipeline, const Options& options, double seconds);

}  // namespace stoker::cli
