// The two looks over a JPEG's scans.

#include "data/codecs/jpeg/jpeg_scans.hpp"
#include "tests/fuzz/fuzz.hpp"

using namespace std::string_literals;

std::vector<std::string> fuzz::seeds() {
  const std::string coded = "\x12\xff\x00\x34\xff\xd0\x56"s;
  const std::string table = "\xff\xc4\x00\x04\xff\xd9"s;
  const std::string scan = "\xff\xda\x00\x08\x01\x01\x00\x00\x3f\x00"s + coded;
  return {coded + "\xff\xd9", coded + table + scan + scan + "\xff\xff\xd9trailer"};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const bool ends = stoker::has_end_marker({data, size});
  if (const auto scans = stoker::count_scans({data, size})) {
    fuzz::require(ends, "scans are only counted up to an end marker");
    fuzz::require(static_cast<std::size_t>(*scans) <= 1 + (size / 3), "a scan takes some bytes");
  }
  return 0;
}
