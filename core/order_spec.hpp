#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "stoker/pipeline.hpp"

namespace stoker {

/// The `weights` that give every class the same share.
constexpr std::string_view kBalanced = "balanced";

/// All the samples, those listed, or a part of a split.
using SubsetSpec = std::variant<std::monostate, std::vector<std::int64_t>, Split>;

/// What a pipeline says about its order, besides the seed and the batch size.
struct OrderSpec {
  bool shuffle = false;
  std::int64_t block = 1;  ///< The samples that stay together when shuffled.
  SubsetSpec subset{};
  std::string weights{};  ///< Empty for none.
  std::optional<TokenBudget> batch_tokens{};
};

}  // namespace stoker
