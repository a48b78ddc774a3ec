#pragma once

// How the pool starts the worker program:
//
//   PROGRAM --worker NUMBER --parent PID
//
// with these descriptors open and no others but 0, 1 and 2.

namespace stoker::launch {

constexpr int kChannel = 3;
constexpr int kRing = 4;
constexpr int kCursors = 5;
constexpr int kDoorbell = 6;
constexpr int kPipeline = 7;
constexpr int kFirstUnused = 8;

}  // namespace stoker::launch
