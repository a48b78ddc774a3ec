#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "stoker/export.hpp"
#include "stoker/options.hpp"
#include "stoker/pipeline.hpp"

namespace stoker {

/// Something wrong with one sample, or with the source as a whole.
struct Finding {
  /// The `index` of a fault that is not one sample's, such as a missing shard, or rows whose shapes
  /// cannot share a batch.
  static constexpr std::int64_t kWholeSource = -1;

  std::int64_t index = 0;

  /// True if the sample cannot be loaded. False if it loads, but with some wrong pixels.
  bool bad = false;

  /// The sample's file, and what is wrong with it.
  std::string message{};
};

struct CheckProgress {
  std::int64_t checked = 0;
  std::int64_t samples = 0;  ///< 0 for a stream.

  /// What was found since the last call, in the source's order.
  std::vector<Finding> findings{};
};

/// Decodes every sample of a pipeline's subset in full on the CPU, ignoring the shard and crops.
/// Of a stream it checks the first epoch. Calls `report` on this thread as it goes.
STOKER_API void check(const Pipeline& pipeline, const Options& options,
                      const std::function<void(const CheckProgress&)>& report);

}  // namespace stoker
