#pragma once

// How the pool starts the worker program:
//
//   PROGRAM [FIRST...] --worker NUMBER --parent PID [--daemon [ROOT...]]
//
// with these descriptors open and no others but 0, 1 and 2. With --daemon, the worker sends the
// stamps of the files that it lists. If there are ROOTs, it reads nothing outside those folders or
// URLs. FIRST, and any descriptors from `kFirstUnused` on, are for a program that is an
// interpreter.

namespace stoker::launch {

constexpr int kChannel = 3;
constexpr int kRing = 4;
constexpr int kCursors = 5;
constexpr int kDoorbell = 6;
constexpr int kPipeline = 7;
constexpr int kFirstUnused = 8;

}  // namespace stoker::launch
