// Under libFuzzer, `--seeds=FOLDER` first writes the target's seeds there. libFuzzer itself passes
// over flags with two dashes.

#include <fstream>
#include <span>

#include "tests/fuzz/fuzz.hpp"

// NOLINTNEXTLINE(readability-identifier-naming, readability-non-const-parameter): libFuzzer's.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  constexpr std::string_view kFlag = "--seeds=";
  for (const std::string_view word : std::span(*argv, static_cast<std::size_t>(*argc))) {
    if (!word.starts_with(kFlag)) continue;
    const std::string prefix = std::string(word.substr(kFlag.size())) + "/seed-";
    int number = 0;
    for (const std::string& seed : fuzz::seeds()) {
      std::ofstream file(prefix + std::to_string(number++), std::ios::binary);
      fuzz::require(!(file << seed).flush().fail(), "the seed can be written");
    }
  }
  return 0;
}
