#pragma once

#include "stoker/system.hpp"
#include "tests/support/catch.hpp"

namespace test {

/// Skips, and makes ctest show the program as skipped. With STOKER_REQUIRE_GPU=1 it fails instead.
void report_no_gpu();

}  // namespace test

/// The first line of every case tagged `[gpu]`.
#define STOKER_REQUIRE_GPU()             \
  do {                                   \
    if (::stoker::device_count() == 0) { \
      ::test::report_no_gpu();           \
      return;                            \
    }                                    \
  } while (false)
