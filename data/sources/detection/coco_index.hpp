#pragma once

// The index of a COCO file. Its samples are the images in the order of their ids, and their keys
// are the file names.

#include <set>
#include <string>

#include "data/sources/detection/annotated_source.hpp"
#include "data/sources/detection/coco_file.hpp"

namespace stoker::detection::coco_index {

/// Names the listings. Change it with any change to what the index holds.
constexpr std::string_view kKind = "coco1";

enum Table : std::uint8_t {
  kImages = AnnotatedSource::kFirstOwnTable,
  kObjects,     ///< Those of each image lie together.
  kObjectEnds,  ///< For each image.
  kTexts,
  kKeypoints,
  kOutlines,
};

/// Leaves out the images whose names are among `missing`. Throws BadData.
IndexParts build(CocoFile file, const Coco& spec, const std::set<std::string, std::less<>>& missing,
                 const Advance& advance);

}  // namespace stoker::detection::coco_index
