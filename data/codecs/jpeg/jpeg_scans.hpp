#pragma once

// Looks over a JPEG's scans without decoding them. `scans` runs from the first scan's coded data to
// the end of the file, so that a thumbnail's end marker is not taken for the picture's.

#include <cstdint>
#include <optional>
#include <vector>
#include "base/tensor/buffer.hpp"
#include "stoker/pipeline.hpp"

namespace stoker {

/// The place of the first 0xff from `at` on that no zero follows. It is the size if there is none.
std::size_t find_marker(Bytes scans, std::size_t at);

/// For a file of one scan. Takes constant time if the marker is the last thing in the file.
bool has_end_marker(Bytes scans);

/// How many scans libjpeg will find, or nothing if no end marker follows the last.
std::optional<std::int64_t> count_scans(Bytes scans);

/// Throws BadData past `limits.jpeg_scans`.
void require_scans_within(std::int64_t scans, const Limits& limits);

// Tells a JPEG that lacks only its end marker from one that is cut short. That takes a decoding of
// all its scans, so it is done only for files without the marker.

/// The file with an end marker, and without the padding that was in its place. The file's size in
/// pixels must be within the limits. Throws BadData unless all the picture's data is there.
std::vector<std::uint8_t> with_end_marker(Bytes file, const Limits& limits);

}  // namespace stoker
