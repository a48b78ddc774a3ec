#pragma once

#include <optional>

#include "pipeline/index/index.hpp"
#include "pipeline/order/batcher.hpp"
#include "pipeline/order/requested_batcher.hpp"
#include "pipeline/spec/pipeline_spec.hpp"
#include "stoker/state.hpp"

namespace stoker {

/// `max_error_rate` applies only past this many bad samples.
constexpr std::int64_t kFreeErrors = 100;

/// Which samples one rank gets at each step.
struct Order {
  Sampler sampler;
  std::shared_ptr<const Batcher> batcher;

  /// The state before the first step. Its seed and digests identify this order.
  State identity;

  /// The batcher again, if it takes its batches from the caller.
  std::shared_ptr<RequestedBatcher> requests{};

  /// For a mixture, the first sample of each part.
  std::vector<std::int64_t> part_starts{};

  /// The samples of all those parts. A mixture's epoch may have many times as many.
  std::optional<std::int64_t> samples_in_parts{};
};

/// The index must outlive the result. With weights or a token budget this looks at every sample's
/// entry there. Throws PipelineError.
Order make_order(const PipelineSpec& spec, const Index& index, int rank, int world);

/// The order of a loader with the option `on_request`. Throws PipelineError if the pipeline has a
/// way of its own to choose samples.
Order make_requested_order(const PipelineSpec& spec, const Index& index);

}  // namespace stoker
