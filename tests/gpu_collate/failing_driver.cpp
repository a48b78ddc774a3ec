// Stands in for NVIDIA's driver library. It fails to start, with the status in STOKER_TEST_CUINIT.

#include <cstdlib>
#include <string>

// NOLINTBEGIN(readability-identifier-naming): these are the driver's names.
#pragma GCC visibility push(default)
extern "C" {

int cuInit() {
  const char* const status = std::getenv("STOKER_TEST_CUINIT");
  return std::stoi(status == nullptr ? "100" : status);
}

int cuDeviceGetCount() { return cuInit(); }
int cuDeviceGet() { return cuInit(); }
int cuDevicePrimaryCtxRetain() { return cuInit(); }
int cuCtxPushCurrent_v2() { return cuInit(); }
int cuCtxPopCurrent_v2() { return cuInit(); }
int cuCtxGetDevice() { return cuInit(); }
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
