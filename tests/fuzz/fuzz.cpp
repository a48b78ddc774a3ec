#include "tests/fuzz/fuzz.hpp"

#include <cstdlib>
#include <iostream>

#include "tests/support/scratch.hpp"

namespace fuzz {

void require(bool holds, std::string_view property, std::source_location where) {
  if (holds) return;
  std::cerr << where.file_name() << ':' << where.line() << ": not true: " << property << '\n';
  std::abort();
}

std::string scratch_file(std::string_view name, std::string_view content) {
  static const test::ScratchFolder folder;
  // Some file systems flush a file that is truncated and written again.
  std::filesystem::remove(folder.path() / name);
  return folder.write(name, content);
}

}  // namespace fuzz
