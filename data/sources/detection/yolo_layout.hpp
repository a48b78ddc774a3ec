#pragma once

// Works out where a YOLO dataset's images are, from any of the layouts of Ultralytics, Darknet,
// Roboflow, CVAT and Label Studio.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/storage/progress.hpp"
#include "stoker/sources.hpp"

namespace stoker::detection {

constexpr std::uint64_t kLargestImageList = std::uint64_t{1} << 30;

struct YoloLayout {
  /// Throws BadData, IoFault and PipelineError.
  static YoloLayout find(const Yolo& spec, const Advance& advance);

  /// Folders of images, which end with a slash, and text files that list images.
  std::vector<std::string> places{};

  std::vector<std::string> classes{};
  std::vector<int> keypoint_shape{};
  std::vector<std::int32_t> mirrored_points{};  ///< As in `Column`.
};

/// Finds what a dataset's own files call `name`. That was often written on another machine, or for
/// another working folder, so if it is not in any of `folders`, its first parts are dropped.
std::optional<std::string> find_as_named(std::string name, const std::vector<std::string>& folders);

bool is_image_name(std::string_view path);

/// The folder of labels for a folder of images, which may not exist.
std::string label_folder_for(const std::string& images);

}  // namespace stoker::detection
