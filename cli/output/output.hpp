#pragma once

// Unbuffered output: a text goes out in one `write` where it can, so that ranks do not mix lines.

#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <span>
#include <string_view>

#include "stoker/errors.hpp"

namespace stoker::cli {

/// The reader of stdout has closed it, as `head` does. This is not reported as an error.
class OutputClosed : public Error {
 public:
  OutputClosed() : Error("stdout is closed") {}
};

/// Opens /dev/null as any standard stream that is closed, so that no ring gets its number.
void reserve_standard_streams();

/// Writes all of a result to stdout. Throws `OutputClosed`, `Error` if it cannot be written, or
/// `Interrupted` if a signal came while it waited to write the first byte.
void print(std::string_view text);

/// Writes to stderr, if it can.
void print_aside(std::string_view text) noexcept;

/// The same, as a line that begins with "stoker: ".
void remark(std::string_view message);

/// Makes or overwrites a file with the parts, one after another. Throws `Error`.
void write_file(const std::filesystem::path& file,
                std::initializer_list<std::span<const std::byte>> parts);

/// Throws `PipelineError`, naming the flag, unless a file can be made there. Changes nothing.
void require_writable(std::string_view flag, const std::filesystem::path& file);

}  // namespace stoker::cli
