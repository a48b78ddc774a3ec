#pragma once

// Keeps the answers of a survey in the machine's cache. A key must cover all that they depend on.
// None of these functions fails: without a cache, the survey is made again.

#include <cstdint>
#include <optional>

#include "base/system/spill.hpp"
#include "base/tensor/buffer.hpp"
#include "data/storage/progress.hpp"

namespace stoker {

/// Returns nothing unless there is an intact entry of this many answers.
std::optional<Spill<double>> find_survey(std::uint64_t key, std::size_t count,
                                         const Advance& advance);

void keep_survey(std::uint64_t key, Bytes answers, const Advance& advance);
void forget_survey(std::uint64_t key);

}  // namespace stoker
