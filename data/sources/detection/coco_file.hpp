#pragma once

// What a COCO file holds, in the file's order.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/system/spill.hpp"
#include "data/sources/detection/objects.hpp"
#include "data/storage/byte_reader.hpp"

namespace stoker::detection {

/// A range of one of a `CocoFile`'s arrays.
struct Stretch {
  std::uint64_t begin = 0;
  std::uint64_t size = 0;
};

struct CocoImage {
  /// For an id that is text, a hash of it.
  std::int64_t id = 0;

  Stretch text_id{};  ///< Of `texts`. Empty if the id is a number.
  Stretch name{};     ///< Of `texts`.
  Extent size{};      ///< Zeros if the file does not say.
};

/// Indexes hold these, so there is no padding between the members.
struct CocoObject {
  /// A column that the object cannot give. Instead of data, its stretch then has the reason, in
  /// `texts`.
  enum Flaw : std::uint8_t { kBadBox = 1, kBadKeypoints = 2, kBadOutline = 4 };

  std::int64_t image = 0;
  std::int64_t label = 0;
  Corners box{};
  float area = 0;
  std::uint16_t is_crowd = 0;
  std::uint16_t flaws = 0;
  Stretch box_flaw{};
  Stretch keypoints{};
  Stretch outline{};
};

struct CocoFile {
  /// Throws BadData and IoFault. A flaw in an object's box, keypoints or outline is only recorded.
  static CocoFile read(ByteReader& file);

  [[nodiscard]] std::string_view text(Stretch stretch) const {
    return {texts.data() + stretch.begin, stretch.size};
  }

  Spill<CocoImage> images;
  Spill<CocoObject> objects;
  std::map<std::int64_t, std::string> categories;

  Spill<char> texts;
  Spill<Keypoint> keypoints;
  Spill<std::int32_t> outlines;
};

}  // namespace stoker::detection
