#pragma once

#include <cstdint>
#include <span>

namespace stoker {

/// Maps `value` through a pseudo-random permutation of [0, size), chosen by `key`, in constant
/// time.
std::int64_t permute(std::uint64_t key, std::int64_t size, std::int64_t value);

/// The same for many values, in place, and several times as fast.
void permute(std::uint64_t key, std::int64_t size, std::span<std::int64_t> values);

}  // namespace stoker
