#include "base/system/file_clock.hpp"

#include <sys/stat.h>

#include <string>

#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

TEST_CASE("files written just before and just after a time are dated on either side of it") {
  const test::ScratchFolder folder;
  const auto date_of_new = [&](const std::string& name) {
    struct stat status{};
    REQUIRE(::stat(folder.write(name, "x").c_str(), &status) == 0);
    return (status.st_ctim.tv_sec * std::int64_t{1'000'000'000}) + status.st_ctim.tv_nsec;
  };
  for (int i = 0; i < 20; ++i) {
    const std::int64_t before = date_of_new("before" + std::to_string(i));
    const std::int64_t time = stoker::separate_file_times();
    CHECK(before <= time);
    CHECK(date_of_new("after" + std::to_string(i)) > time);
  }
}
