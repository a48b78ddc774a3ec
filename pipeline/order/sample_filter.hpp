#pragma once

#include <optional>
#include <string>

#include "pipeline/order/token_count.hpp"
#include "pipeline/order/weights.hpp"

namespace stoker {

/// Finds the samples that weights or a token budget cannot use. The index must outlive it.
struct SampleFilter {
  SampleFilter(const PipelineSpec& spec, const Index& index) {
    if (!spec.order.weights.empty()) weights.emplace(spec.order.weights, index);
    if (spec.order.batch_tokens) tokens.emplace(spec, index);
  }

  /// Why a sample cannot be used, or an empty string if it can.
  [[nodiscard]] std::string fault(std::int64_t sample) const {
    const std::string found = weights ? weights->fault(sample) : "";
    return found.empty() && tokens ? tokens->fault(sample) : found;
  }

  std::optional<Weights> weights;
  std::optional<TokenCount> tokens;
};

}  // namespace stoker
