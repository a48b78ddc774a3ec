#pragma once

#include <cstddef>
#include <vector>

#include "cli/output/picture.hpp"

namespace stoker::cli {

/// The picture at a size fit for a sheet: shrunk by a whole factor to at most 256 pixels a side,
/// or, if tiny, enlarged by one.
Picture as_tile(const Picture& picture);

/// Lays out tiles in reading order, in equal cells. Each `group` tiles stay on one line.
Picture contact_sheet(const std::vector<Picture>& tiles, std::size_t group);

}  // namespace stoker::cli
