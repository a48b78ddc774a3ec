#pragma once

#include <cstdint>

namespace stoker {

/// Where the permutation of [0, size) that a key picks sends a value. It takes constant time.
std::int64_t permute(std::uint64_t key, std::int64_t size, std::int64_t value);

}  // namespace stoker
