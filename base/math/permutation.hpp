#pragma once

#include <cstdint>
#include <span>

namespace stoker {

/// Where the permutation of [0, size) that a key picks sends a value. It takes constant time.
std::int64_t permute(std::uint64_t key, std::int64_t size, std::int64_t value);

/// The same for many values, in place, and several times as fast.
void permute(std::uint64_t key, std::int64_t size, std::span<std::int64_t> values);

}  // namespace stoker
