#pragma once

#include <optional>

#include "cli/commands/commands.hpp"

namespace stoker::cli {

/// None if the line asked for the help or the version, which has then been printed.
/// Throws `PipelineError` for a wrong line.
std::optional<Command> parse_command_line(int argc, const char* const* argv);

}  // namespace stoker::cli
