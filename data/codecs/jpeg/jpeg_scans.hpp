#pragma once

// Looks over a JPEG's scans without decoding them. `scans` runs from the first scan's coded data to
// the end of the file, so that a thumbnail's end marker is not taken for the picture's.

#include <optional>

#include "base/tensor/buffer.hpp"
#include "stoker/pipeline.hpp"

namespace stoker {

/// For a file of one scan. Takes constant time if the marker is the last thing in the file.
bool has_end_marker(Bytes scans);

/// How many scans libjpeg will find, or nothing if no end marker follows the last.
std::optional<std::int64_t> count_scans(Bytes scans);

/// Throws BadData past `limits.jpeg_scans`.
void require_scans_within(std::int64_t scans, const Limits& limits);

}  // namespace stoker
