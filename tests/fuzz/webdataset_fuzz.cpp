// Tar headers, and their grouping into samples.

#include <fmt/core.h>

#include "data/sources/source.hpp"
#include "tests/fuzz/source_trial.hpp"

namespace {

std::string member(const std::string& name, char type, std::string data) {
  std::string header = name;
  header.resize(124);
  header += fmt::format("{:011o}", data.size());
  header.resize(156);
  header += type;
  header.resize(257);
  header += "ustar";
  header.resize(512);
  data.resize(stoker::round_up(data.size(), 512));
  return header + data;
}

/// Gives each block that claims to be a header its checksum, or mutations would get no further.
std::string with_checksums(std::string tar) {
  for (std::size_t at = 0; at + 512 <= tar.size(); at += 512) {
    if (tar.compare(at + 257, 5, "ustar") != 0) continue;
    tar.replace(at + 148, 8, 8, ' ');
    unsigned sum = 0;
    for (const char c : tar.substr(at, 512)) sum += static_cast<unsigned char>(c);
    tar.replace(at + 148, 6, fmt::format("{:06o}", sum));
  }
  return tar;
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  using namespace std::string_literals;
  const std::string end(512, '\0');
  const std::string gzip = "\x1f\x8b\x08\0\0\0\0\0\0\x03\x4b\x04\0\x43\xbe\xb7\xe8\x01\0\0\0"s;
  return {member("d/1.jpg", '0', "abc") + member("d/1.cls", '0', "7") +
              member("2.txt.gz", '0', gzip) + end,
          member("././@LongLink", 'L', "long/1.a") + member("x", '0', "a") +
              member("2.a", '2', "") + end,
          member("1.a", '0', "a") + end + end + member("1.b", '0', "b") + end,
          member("pax", 'x', "14 path=d/1.a\n10 size=2\n") + member("x", '0', "ab") + end};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::set_cache(false);
  const std::string tar = with_checksums(std::string(fuzz::as_text(data, size)));
  fuzz::try_source(stoker::WebDataset{fuzz::scratch_file("a.tar", tar)});
  return 0;
}
