#pragma once

// Lists a YOLO dataset's images, and pairs each with its label file.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/sources/detection/yolo_layout.hpp"
#include "data/storage/omissions.hpp"
#include "data/storage/storage.hpp"

namespace stoker::detection {

struct YoloFile {
  std::string path{};

  /// In a bucket, these pin the object's version. Otherwise they are 0.
  std::uint64_t size = 0;
  std::uint64_t tag = 0;
};

struct YoloPair {
  YoloFile image;

  /// Its path is empty for an image without a label file.
  YoloFile labels{};
};

/// In the order of the images' paths. Throws BadData, IoFault and PipelineError.
std::vector<YoloPair> list_yolo_files(const YoloLayout& layout, Omissions& omissions,
                                      const Advance& advance);

}  // namespace stoker::detection
