#pragma once

#include <cstdint>

namespace stoker {

/// The newest instructions that may be used, if the processor has them. The results are the same,
/// and tests check that.
enum class Instructions : std::uint8_t { portable, avx2, fastest };

}  // namespace stoker
