#pragma once

// What a fuzz target, fuzz/NAME_fuzz.cpp, defines, and what it may use.

#include <cstddef>
#include <cstdint>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

/// Gives one input to the code under test, catches the exceptions that bad input is meant to
/// cause, and returns 0. Any other exception, a crash or a hang is a finding.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace fuzz {

/// Small valid inputs, of every kind that the target reads. Mutation starts from them.
std::vector<std::string> seeds();

/// Makes it a finding if a property does not hold.
void require(bool holds, std::string_view property,
             std::source_location where = std::source_location::current());

/// Writes a file into a folder that is removed when the program exits, and returns its path.
std::string scratch_file(std::string_view name, std::string_view content);

inline std::string_view as_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace fuzz
