#pragma once

#include <cstdint>
#include <ctime>

namespace stoker {

inline std::int64_t nanoseconds_in(const timespec& time) {
  // Unsigned, since a file may claim any year.
  return static_cast<std::int64_t>((static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000) +
                                   static_cast<std::uint64_t>(time.tv_nsec));
}

inline timespec timespec_at(std::int64_t nanoseconds) {
  return {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
}

}  // namespace stoker
