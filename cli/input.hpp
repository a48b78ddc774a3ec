#pragma once

// From a command's arguments to batches, until the user interrupts it.

#include <filesystem>
#include <functional>
#include "cli/commands/commands.hpp"
#include "stoker/loader.hpp"

namespace stoker::cli {

/// Reads a pipeline file. For a folder, it is the ImageNet training recipe over that folder.
Pipeline open_pipeline(const std::filesystem::path& argument);

/// The same options, with waits that Ctrl-C ends.
Options interruptible(Options options);

/// Gives `take` each batch, epoch after epoch, until it returns false.
/// Throws `Interrupted`.
void take_batches(Loader& loader, const std::function<bool(const Batch&)>& take);

/// Waits until the GPU has finished this batch, and so those before it.
void wait_until_finished(const Batch& batch);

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
