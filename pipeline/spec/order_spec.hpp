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

/// Either a list of sample indices or a split.
using Selection = std::variant<std::vector<std::int64_t>, Split>;

/// Each selects among the samples that the one before it has left. Empty for all the samples.
using SubsetSpec = std::vector<Selection>;

/// The key of a selection, as error messages give it.
inline std::string key_of_selection(std::size_t number, std::size_t count) {
  return count == 1 ? "subset" : "subset[" + std::to_string(number) + "]";
}

/// What a pipeline says about its order, besides the seed and the batch size.
struct OrderSpec {
  bool shuffle = false;
  std::int64_t block = 1;  ///< How many consecutive samples stay together when shuffled.
  SubsetSpec subset{};
  std::string weights{};  ///< Empty for none.
  std::optional<TokenBudget> batch_tokens{};
};

}  // namespace stoker
