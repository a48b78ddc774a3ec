#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "stoker/arguments.hpp"

namespace stoker {

/// A source or an op that is not built in. Only a worker program can tell whether it exists, and
/// what its arguments mean.
struct UserSpec {
  std::string name;
  std::vector<std::uint8_t> arguments;  ///< An object, in CBOR.
  std::filesystem::path folder;         ///< Where its relative paths start.
};

enum class Role : std::uint8_t { source, op };

std::vector<std::string_view> built_in_names(Role role);

/// Sets the arguments that the user's code has described. Throws PipelineError.
void read_arguments(const UserSpec& spec, Role role, const Arguments& arguments,
                    const std::string& where);

}  // namespace stoker
