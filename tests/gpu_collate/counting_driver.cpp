// Stands in for NVIDIA's driver library, which every first CUDA call must load. It has none of the
// driver's functions, and says how many children the process has at that moment.

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>

namespace {

[[gnu::constructor]] void count_children() {
  const std::ios_base::Init streams;
  const std::string mine = "PPid:\t" + std::to_string(::getpid());
  int children = 0;
  for (const auto& process : std::filesystem::directory_iterator("/proc")) {
    std::ifstream status(process.path() / "status");
    for (std::string line; std::getline(status, line);) children += line == mine ? 1 : 0;
  }
  std::cerr << "the driver was loaded with " << children << " workers\n";
}

}  // namespace
