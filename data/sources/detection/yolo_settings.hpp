#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stoker::detection {

/// What Ultralytics' `data.yaml` says about a dataset.
struct YoloSettings {
  /// Returns nullopt for YAML about something else. Throws BadData.
  static std::optional<YoloSettings> read(std::string_view text);

  /// Where the paths of the splits start.
  std::string path{};

  /// The folders or lists of each split, by its key.
  std::map<std::string, std::vector<std::string>> splits{};

  std::vector<std::string> classes{};
  std::vector<int> keypoint_shape{};

  /// `flip_idx`, with -1 for an item that is not a number.
  std::vector<std::int32_t> mirrored_points{};
};

}  // namespace stoker::detection
