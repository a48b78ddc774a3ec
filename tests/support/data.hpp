#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>

namespace test {

/// The folder of public test files that STOKER_TEST_DATA names. Without it, a case should skip.
inline std::optional<std::filesystem::path> data_folder() {
  const char* folder = std::getenv("STOKER_TEST_DATA");
  if (folder == nullptr || *folder == '\0') return std::nullopt;
  return std::filesystem::canonical(folder);
}

}  // namespace test
