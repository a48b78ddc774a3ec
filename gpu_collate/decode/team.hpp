#pragma once

// Each stage of a decoder is written once, for a team of threads: a thread block on the GPU,
// and a loop in the tests. A stage has
//
//   kThreads                the size of its teams
//   Shared                  their shared memory, which starts out as garbage
//   count(item)             how many teams one image needs
//   run(team, shared, item, part)    the work of one team, on one part of one image
//
// and a team has
//
//   team.each(work)         every thread calls work(thread), and then they wait for each other
//   team.any_of(work)       the same, and returns whether any of the calls returned true
//   Team::Own<T> value      one T for each thread: value[thread]
//   team.scan(value)        gives each thread the sum of the values before its own; returns all's
//   Team::claim(counter)    returns counter++, atomically
//   team.any(flag)          whether a flag in global memory is set; all threads get one answer
//
// Code outside `each` is run by every thread alike.

#include <cstdint>

#include "base/math/host_device.hpp"

namespace stoker::gpu {

template <class T>
STOKER_HOST_DEVICE inline T lesser(T one, T other) {
  return other < one ? other : one;
}

template <class T>
STOKER_HOST_DEVICE inline T greater(T one, T other) {
  return one < other ? other : one;
}

template <class T>
STOKER_HOST_DEVICE inline T clamped(T value, T least, T most) {
  return lesser(greater(value, least), most);
}

/// How many parts of `each` cover `total`.
template <class T>
STOKER_HOST_DEVICE inline T parts(T total, T each) {
  return (total + each - 1) / each;
}

STOKER_HOST_DEVICE inline std::uint32_t count_ones(std::uint64_t bits) {
#ifdef __CUDA_ARCH__
  return __popcll(bits);
#else
  return static_cast<std::uint32_t>(__builtin_popcountll(bits));
#endif
}

/// The number of the highest bit that is set. There is one.
STOKER_HOST_DEVICE inline std::uint32_t highest_one(std::uint32_t word) {
#ifdef __CUDA_ARCH__
  return 31 - __clz(word);
#else
  return static_cast<std::uint32_t>(31 - __builtin_clz(word));
#endif
}

/// Bytes that are loaded and stored at once, whatever type they have.
template <int Words>
struct __attribute__((aligned(4 * Words), may_alias)) Vector {
  std::uint32_t words[Words];
};

/// One thread's share of copying an object.
template <int Threads, class T>
STOKER_HOST_DEVICE inline void copy_together(int thread, T& to, const T& from) {
  static_assert(alignof(T) >= sizeof(Vector<4>));
  constexpr int count = sizeof(T) / sizeof(Vector<4>);
  STOKER_UNROLL
  for (int first = 0; first < count; first += Threads) {
    if (const int at = first + thread; at < count) {
      reinterpret_cast<Vector<4>*>(&to)[at] = reinterpret_cast<const Vector<4>*>(&from)[at];
    }
  }
}

}  // namespace stoker::gpu
