#pragma once

// The small text files that users keep: pipelines and states.

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace stoker {

/// Throws PipelineError past 64 MiB.
void require_document_size(std::size_t bytes);

/// Reads a file or a pipe whole. Throws PipelineError, without the path.
std::string read_document(const std::filesystem::path& file);

/// Replaces a file so that, after any crash, it is either the old one or the new. Throws Error.
void write_atomically(const std::filesystem::path& file, std::string_view text);

}  // namespace stoker
