#include "base/system/own_folder.hpp"

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string>

namespace stoker {

// Unlike dladdr, the kernel's list of mappings gives an absolute path whatever the current folder
// has become.
std::filesystem::path own_folder() {
  const auto address = reinterpret_cast<std::uintptr_t>(&own_folder);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    char* rest = nullptr;
    const std::uintptr_t begin = std::strtoull(line.c_str(), &rest, 16);
    const std::uintptr_t end = std::strtoull(rest + 1, nullptr, 16);
    const std::size_t path = line.find('/');
    if (begin <= address && address < end && path != std::string::npos) {
      return std::filesystem::path(line.substr(path)).parent_path();
    }
  }
  return {};
}

}  // namespace stoker
