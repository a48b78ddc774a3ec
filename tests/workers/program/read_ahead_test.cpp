#include "workers/program/read_ahead.hpp"

#include "tests/support/catch.hpp"

TEST_CASE("reads are announced at first, and then only while they are slow") {
  stoker::ReadAhead ahead;
  CHECK(ahead.pays());
  const auto after_reads_of = [&](double seconds) {
    for (int row = 0; row < 16; ++row) ahead.add(seconds, 100'000);
    ahead.end_task();
    return ahead.pays();
  };
  CHECK(after_reads_of(5e-3));
  // This thread may itself come to a page of the program that is still on the disk.
  CHECK_FALSE((after_reads_of(30e-6) && after_reads_of(30e-6) && after_reads_of(30e-6)));
  CHECK(after_reads_of(1e-3));
}
