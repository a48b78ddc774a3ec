#pragma once

#include <cstdint>

namespace stoker {

/// Returns a time, in nanoseconds since 1970, that is no earlier than any past change to a local
/// file, and earlier than any change after the call. The kernel dates files by a clock that moves
/// in ticks of up to 10 ms, so this waits for the next tick.
std::int64_t separate_file_times();

}  // namespace stoker
