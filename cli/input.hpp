#pragma once

// From a command's arguments to batches.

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

}  // namespace stoker::cli
