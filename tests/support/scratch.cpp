#include "tests/support/scratch.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <system_error>

namespace test {

namespace fs = std::filesystem;

ScratchFolder::ScratchFolder() : owner_(getpid()) {
  std::string name = fs::temp_directory_path() / "stoker-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), name);
  }
  path_ = fs::canonical(name);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  if (getpid() == owner_) fs::remove_all(path_, ignored);
}

fs::path ScratchFolder::write(const fs::path& relative, std::string_view bytes) const {
  fs::path file = path_ / relative;
  fs::create_directories(file.parent_path());
  std::ofstream out(file, std::ios::binary);
  if (!(out << bytes << std::flush)) throw std::runtime_error("cannot write " + file.string());
  return file;
}

std::string ScratchFolder::read(const fs::path& relative) const {
  const fs::path file = path_ / relative;
  std::string bytes(fs::file_size(file), '\0');
  std::ifstream in(file, std::ios::binary);
  if (!in.read(bytes.data(), std::ssize(bytes))) {
    throw std::runtime_error("cannot read " + file.string());
  }
  return bytes;
}

}  // namespace test
