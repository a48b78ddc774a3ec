// The entry point of every test program, and the reporting of skips.

#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#include <catch2/interfaces/catch_interfaces_capture.hpp>
#else
#define CATCH_CONFIG_RUNNER
#endif

#include <cstdlib>
#include <iostream>
#include <string_view>

#include "tests/support/catch.hpp"
#include "tests/support/gpu.hpp"

namespace {

constexpr int kSkippedStatus = 77;  // SKIP_RETURN_CODE in tests/CMakeLists.txt.

bool missed_gpu = false;

}  // namespace

void test::report_skip(std::string_view why) {
  // Flushed, so that a child forked later does not print it again.
  std::cout << "SKIPPED " << Catch::getResultCapture().getCurrentTestName() << ": " << why << '\n'
            << std::flush;
}

void test::report_no_gpu() {
  const char* required = std::getenv("STOKER_REQUIRE_GPU");
  if (required != nullptr && std::string_view(required) == "1") {
    FAIL("STOKER_REQUIRE_GPU is set, but Stoker finds no GPU");
  }
  missed_gpu = true;
  report_skip("no GPU");
}

int main(int argc, char** argv) {
  Catch::Session session;
#ifndef CATCH_CONFIG_RUNNER
  session.configData().allowZeroTests = true;  // As in version 2.
#endif
  if (session.run(argc, argv) != 0) return EXIT_FAILURE;
  return missed_gpu ? kSkippedStatus : EXIT_SUCCESS;
}
