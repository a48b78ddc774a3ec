#pragma once

// Draws the boxes, labels, keypoints and instance masks that follow a picture.

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "cli/output/picture.hpp"
#include "stoker/batch.hpp"

namespace stoker::cli {

/// Whether a field has a row for each object, and so is no picture. `fields` is a pipeline file's.
bool holds_objects(const nlohmann::ordered_json& fields, const std::string& name);

/// Whether any such field follows this image.
bool is_annotated(const nlohmann::ordered_json& fields, const std::string& image);

/// Turns the first rows of an image field into tiles, with their objects drawn on them.
std::vector<Picture> annotated_tiles(const std::vector<Picture>& pictures, const Batch& batch,
                                     const nlohmann::ordered_json& fields, const std::string& image,
                                     const std::vector<std::string>& classes);

}  // namespace stoker::cli
