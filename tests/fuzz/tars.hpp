#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "base/tensor/shape.hpp"

namespace fuzz {

inline std::string tar_member(const std::string& name, char type, std::string data) {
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
inline std::string with_tar_checksums(std::string tar) {
  for (std::size_t at = 0; at + 512 <= tar.size(); at += 512) {
    if (tar.compare(at + 257, 5, "ustar") != 0) continue;
    tar.replace(at + 148, 8, 8, ' ');
    unsigned sum = 0;
    for (const char c : tar.substr(at, 512)) sum += static_cast<unsigned char>(c);
    tar.replace(at + 148, 6, fmt::format("{:06o}", sum));
  }
  return tar;
}

inline std::vector<std::string> tar_seeds() {
  using namespace std::string_literals;
  const std::string end(512, '\0');
  const std::string gzip = "\x1f\x8b\x08\0\0\0\0\0\0\x03\x4b\x04\0\x43\xbe\xb7\xe8\x01\0\0\0"s;
  return {tar_member("d/1.jpg", '0', "abc") + tar_member("d/1.cls", '0', "7") +
              tar_member("2.txt.gz", '0', gzip) + end,
          tar_member("././@LongLink", 'L', "long/1.a") + tar_member("x", '0', "a") +
              tar_member("2.a", '2', "") + end,
          tar_member("1.a", '0', "a") + end + end + tar_member("1.b", '0', "b") + end,
          tar_member("pax", 'x', "14 path=d/1.a\n10 size=2\n") + tar_member("x", '0', "ab") + end};
}

}  // namespace fuzz
