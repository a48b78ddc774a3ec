#include "data/sources/detection/coco_file.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "base/math/random.hpp"
#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "data/sources/detection/json_lists.hpp"
#include "data/sources/detection/outline.hpp"

namespace stoker::detection {
namespace {

constexpr std::size_t kMostKeypoints = 4096;

/// COCO's go up to 2, and some datasets add a kind of occlusion or two.
constexpr double kGreatestVisibility = 4;

/// Null if the key is absent or its value is null. Of two, the last counts, as in Python.
const JsonText* member_of(const JsonObject& object, std::string_view key) {
  const JsonText* found = nullptr;
  for (const JsonMember& member : object.members) {
    if (member.key.written == key) found = &member.value;
  }
  return found != nullptr && found->kind == JsonText::Kind::null ? nullptr : found;
}

const JsonText& required_member(const JsonObject& object, std::string_view key) {
  const JsonText* const found = member_of(object, key);
  if (found == nullptr) throw BadData(fmt::format(R"(it has no "{}")", key));
  return *found;
}

/// Converters also write 3 as 3.0 or "3".
std::optional<std::int64_t> whole_number(const JsonText& value) {
  if (const auto whole = parse_number<std::int64_t>(value.written)) return whole;
  if (value.written == "true" || value.written == "false") return value.written == "true" ? 1 : 0;
  const auto real = parse_number<double>(value.written);
  if (!real || *real != std::floor(*real) || std::abs(*real) > 0x1p53) return std::nullopt;
  return static_cast<std::int64_t>(*real);
}

std::int64_t required_whole(const JsonObject& object, std::string_view key) {
  const JsonText& value = required_member(object, key);
  if (const auto whole = whole_number(value)) return *whole;
  throw BadData(
      fmt::format(R"(its "{}" is {}, and not a whole number)", key, shown(value.written)));
}

/// An image's id is a number, also as "12", or else text, which "0012" is.
std::optional<std::int64_t> numeric_id(const JsonText& value) {
  const auto number = whole_number(value);
  const bool is_text =
      value.kind == JsonText::Kind::string && (!number || std::to_string(*number) != value.written);
  return is_text ? std::nullopt : number;
}

/// Calls `take` with the numbers of each innermost list. `list` is valid JSON.
template <class Take>
void for_each_list(const JsonText& list, std::string_view key, std::vector<double>& numbers,
                   const Take& take) {
  const auto refusal = [&] {
    return BadData(
        fmt::format(R"(its "{}" is {}, and not a list of numbers)", key, shown(list.written)));
  };
  if (!list.written.starts_with('[')) throw refusal();
  numbers.clear();
  const char* const end = std::to_address(list.written.end());
  for (const char* at = std::to_address(list.written.begin()); at != end;) {
    if (*at == ']' && !numbers.empty()) {
      take(std::span<const double>(numbers));
      numbers.clear();
    } else if (*at == '[' || *at == ']' || *at == ',' || *at == '"' || is_space(*at)) {
      ++at;
    } else {
      const auto [stop, error] = std::from_chars(at, end, numbers.emplace_back());
      const bool fits = std::abs(numbers.back()) <= std::numeric_limits<float>::max();
      if (error != std::errc() || !fits) throw refusal();
      at = stop;
    }
  }
}

class CocoReader {
 public:
  explicit CocoReader(CocoFile& file) : file_(file) {}

  void add_image(const JsonObject& item) {
    const JsonText& id = required_member(item, "id");
    CocoImage image{.id = key_of(id)};
    if (!numeric_id(id)) image.text_id = add_text(id.decoded(room_));
    image.name = add_text(name_of(item));
    const auto side = [&](std::string_view key) {
      const std::int64_t length = member_of(item, key) != nullptr ? required_whole(item, key) : 0;
      return length > 0 && length <= kMaxSide ? static_cast<int>(length) : 0;
    };
    const Extent size{side("width"), side("height")};
    if (size.width > 0 && size.height > 0) image.size = size;
    file_.images.push_back(image);
  }

  void add_category(const JsonObject& item) {
    const JsonText* const given = member_of(item, "name");
    const std::string_view name = given != nullptr ? given->decoded(room_) : "";
    const auto& [id, first] = *file_.categories.emplace(required_whole(item, "id"), name).first;
    if (first != name) {
      throw BadData(fmt::format("{} and {} both have the id {}", shown(first), shown(name), id));
    }
  }

  void add_object(const JsonObject& item) {
    for (const char* const other : {"caption", "segments_info"}) {
      if (member_of(item, "category_id") != nullptr || member_of(item, other) == nullptr) continue;
      throw BadData(
          fmt::format(R"(it has "{}", and only files of instances or keypoints are read)", other));
    }
    CocoObject object{.image = key_of(required_member(item, "image_id")),
                      .label = required_whole(item, "category_id")};
    object.is_crowd =
        member_of(item, "iscrowd") != nullptr && required_whole(item, "iscrowd") != 0 ? 1 : 0;
    const auto attempt = [&](CocoObject::Flaw flaw, Stretch& stretch, const auto& read) {
      try {
        read();
      } catch (const BadData& fault) {
        object.flaws |= flaw;
        stretch = add_text(fmt::format("annotations[{}]: {}", file_.objects.size(), fault.what()));
      }
    };
    attempt(CocoObject::kBadOutline, object.outline, [&] { read_outline(item, object); });
    attempt(CocoObject::kBadBox, object.box_flaw, [&] { read_box(item, object); });
    attempt(CocoObject::kBadKeypoints, object.keypoints, [&] { read_keypoints(item, object); });
    if (const JsonText* const area = member_of(item, "area")) {
      object.area = parse_number<float>(area->written).value_or(object.area);
    }
    file_.objects.push_back(object);
  }

 private:
  Stretch add_text(std::string_view text) {
    file_.texts.append(text);
    return {file_.texts.size() - text.size(), text.size()};
  }

  std::int64_t key_of(const JsonText& id) {
    if (const auto number = numeric_id(id)) return *number;
    return static_cast<std::int64_t>(Hash().add(id.decoded(room_)).value());
  }

  std::string name_of(const JsonObject& item) {
    const JsonText* const url = member_of(item, "coco_url");
    const bool has_only_url = url != nullptr && member_of(item, "file_name") == nullptr;
    std::string name(
        trimmed((has_only_url ? *url : required_member(item, "file_name")).decoded(room_)));
    // LVIS names an image only by a URL, which ends with its folder and its file.
    if (has_only_url) name.erase(0, name.rfind('/', name.rfind('/') - 1) + 1);
    std::ranges::replace(name, '\\', '/');
    if (name.empty() || name.find('\0') != kNotFound) throw BadData("it names no file");
    return name;
  }

  /// All the numbers in a list, at any depth.
  const std::vector<double>& numbers_of(const JsonText& list, std::string_view key) {
    all_.clear();
    for_each_list(list, key, numbers_, [&](std::span<const double> some) {
      all_.insert(all_.end(), some.begin(), some.end());
    });
    return all_;
  }

  /// CVAT writes a rotated box as it was before the rotation, and the angle beside it.
  void require_no_rotation(const JsonObject& item) {
    const JsonText* const attributes = member_of(item, "attributes");
    if (attributes == nullptr || !inner_.read(attributes->written)) return;
    const JsonText* const rotation = member_of(inner_, "rotation");
    const double degrees =
        rotation != nullptr ? parse_number<double>(rotation->written).value_or(0) : 0;
    if (std::fmod(degrees, 180) == 0) return;
    throw BadData(fmt::format(
        R"(its "bbox" has a rotation of {} degrees, and boxes must be upright)", degrees));
  }

  void read_box(const JsonObject& item, CocoObject& object) {
    const std::vector<double>& box = numbers_of(required_member(item, "bbox"), "bbox");
    if (box.size() != 4) {
      throw BadData(fmt::format(R"(its "bbox" has {} numbers, and not 4)", box.size()));
    }
    if (object.outline.size == 0) require_no_rotation(item);
    // torchvision adds them as float32.
    const auto at = [&](std::size_t i) { return static_cast<float>(box[i]); };
    object.box = {at(0), at(1), at(0) + at(2), at(1) + at(3)};
    object.area = at(2) * at(3);
  }

  void read_keypoints(const JsonObject& item, CocoObject& object) {
    const JsonText* const list = member_of(item, "keypoints");
    if (list == nullptr) return;
    const std::vector<double>& all = numbers_of(*list, "keypoints");
    if (all.size() % 3 != 0 || all.size() > 3 * kMostKeypoints) {
      throw BadData(fmt::format(R"(its "keypoints" has {} numbers, and not 3 for each of up to {})",
                                all.size(), kMostKeypoints));
    }
    object.keypoints = {file_.keypoints.size(), all.size() / 3};
    for (std::size_t i = 0; i < all.size(); i += 3) {
      if (all[i + 2] > kGreatestVisibility) {
        throw BadData(fmt::format(
            R"(its "keypoints" has the visibility {}, so they are not x, y and visibility)",
            all[i + 2]));
      }
      file_.keypoints.push_back({static_cast<float>(all[i]), static_cast<float>(all[i + 1]),
                                 static_cast<float>(all[i + 2])});
    }
  }

  void read_outline(const JsonObject& item, CocoObject& object) {
    const JsonText* const given = member_of(item, "segmentation");
    if (given == nullptr || given->written.empty()) return;
    outline_.clear();
    OutlineWriter writer(outline_);
    if (inner_.read(given->written)) {
      read_runs(writer);
    } else {
      for_each_list(*given, "segmentation", numbers_,
                    [&](std::span<const double> corners) { writer.add_polygon(corners); });
    }
    object.outline = {file_.outlines.size(), outline_.size()};
    file_.outlines.append(outline_);
  }

  void read_runs(OutlineWriter& writer) {
    const std::vector<double>& sides = numbers_of(required_member(inner_, "size"), "size");
    const auto is_side = [](double length) { return length >= 1 && length <= kMaxSide; };
    if (sides.size() != 2 || !std::ranges::all_of(sides, is_side)) {
      throw BadData(R"(the "size" of its run lengths is not a height and a width)");
    }
    const Extent size{static_cast<int>(sides[1]), static_cast<int>(sides[0])};
    const JsonText& counts = required_member(inner_, "counts");
    if (counts.kind == JsonText::Kind::string) {
      writer.add_coded_runs(size, counts.decoded(room_));
    } else {
      writer.add_runs(size, numbers_of(counts, "counts"));
    }
  }

  CocoFile& file_;
  std::string room_;
  std::vector<double> numbers_;
  std::vector<double> all_;
  std::vector<std::int32_t> outline_;
  JsonObject inner_;  ///< An object inside the annotation.
};

}  // namespace

CocoFile CocoFile::read(ByteReader& file) {
  CocoFile coco;
  CocoReader reader(coco);
  read_json_lists(file, [&](std::string_view key, const JsonObject& item) {
    if (key == "annotations") {
      reader.add_object(item);
    } else if (key == "images") {
      reader.add_image(item);
    } else if (key == "categories") {
      reader.add_category(item);
    }
  });
  if (coco.images.empty()) throw BadData(R"(it lists no "images", as COCO's format does)");
  return coco;
}

}  // namespace stoker::detection
