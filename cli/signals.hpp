#pragma once

namespace stoker::cli {

/// From here on, SIGINT and SIGTERM ask the command to stop, and a later one ends the process at
/// once. A closed pipe becomes an error from `write`.
void watch_signals();

/// The signal that asked the command to stop, or 0.
int stop_signal();

/// Throws `Interrupted` if there was one.
void throw_if_stopped();

/// What a shell reports for a process that this signal ended.
constexpr int exit_status_for(int signal) { return 128 + signal; }

}  // namespace stoker::cli
