#pragma once

// YOLO's label files. A line is a class, and then a box's centre and size, which keypoints may
// follow, or else the corners of a polygon. All are fractions of the picture's width and height.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "data/sources/detection/objects.hpp"
#include "data/storage/storage.hpp"

namespace stoker::detection {

/// What the lines of a dataset's label files must be like.
struct YoloFormat {
  int keypoints = 0;
  int numbers_in_keypoint = 0;

  /// 0 if their number is not known.
  std::size_t classes = 0;
};

struct YoloLabels {
  /// Throws BadData, which names the line.
  static YoloLabels read(std::string_view text, const YoloFormat& format);

  Objects objects{.are_fractions = true};

  /// One for each object. It is empty for a box.
  std::vector<std::vector<double>> polygons{};
};

/// The whole of a small text file, as UTF-8. Throws BadData and IoFault.
std::string read_small_text(const StoredFile& file, std::uint64_t most_bytes = 64 << 20);

}  // namespace stoker::detection
