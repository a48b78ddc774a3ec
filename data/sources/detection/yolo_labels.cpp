#include "data/sources/detection/yolo_labels.hpp"

#include <algorithm>
#include <cmath>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "base/text/characters.hpp"
#include "base/text/encoding.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"

namespace stoker::detection {
namespace {

/// A box may stick out of its picture, but a number past this is not a fraction at all.
constexpr double kLargestFraction = 2;

std::vector<double> numbers_on(std::string_view written) {
  std::string line(written);
  // A comma inside one of several numbers that blanks separate is a decimal comma.
  const bool has_decimal_commas = line.find_first_of(" \t;") != kNotFound &&
                                  line.find('.') == kNotFound && line.find(", ") == kNotFound;
  if (has_decimal_commas) std::ranges::replace(line, ',', '.');
  std::vector<double> numbers;
  for (const std::string_view word : words_in(line)) {
    const auto number = parse_number<double>(trimmed(word));
    if (!number || !std::isfinite(*number)) {
      throw BadData(fmt::format("{} is not a {}", shown(word),
                                numbers.empty() ? "class's number" : "number"));
    }
    numbers.push_back(*number);
  }
  return numbers;
}

double fraction_in(double number) {
  if (std::abs(number) <= kLargestFraction) return number;
  throw BadData(fmt::format(
      "it has {}, which is not a fraction of the picture's width or height, as YOLO's numbers are",
      number));
}

float as_fraction(double number) { return static_cast<float>(fraction_in(number)); }

std::int64_t class_numbered(double number, const YoloFormat& format) {
  if (number < 0 || number > INT32_MAX || number != std::floor(number)) {
    throw BadData(fmt::format("it starts with {}, which is not a class's number", number));
  }
  if (format.classes > 0 && number >= static_cast<double>(format.classes)) {
    throw BadData(fmt::format("it has the class {}, and the dataset names only the classes 0 to {}",
                              number, format.classes - 1));
  }
  return static_cast<std::int64_t>(number);
}

Corners box_around_centre(std::span<const double> box) {
  const double half_width = fraction_in(box[2]) / 2;
  const double half_height = fraction_in(box[3]) / 2;
  return {static_cast<float>(fraction_in(box[0]) - half_width),
          static_cast<float>(fraction_in(box[1]) - half_height),
          static_cast<float>(box[0] + half_width), static_cast<float>(box[1] + half_height)};
}

Corners box_around_polygon(std::span<const double> corners) {
  Corners box = {as_fraction(corners[0]), as_fraction(corners[1])};
  std::copy_n(box.begin(), 2, box.begin() + 2);
  for (std::size_t at = 0; at < corners.size(); ++at) {
    box[at % 2] = std::min(box[at % 2], as_fraction(corners[at]));
    box[2 + (at % 2)] = std::max(box[2 + (at % 2)], as_fraction(corners[at]));
  }
  return box;
}

void add_keypoints(std::span<const double> numbers, std::size_t in_each, Objects& objects) {
  constexpr float kVisible = 2;
  for (; !numbers.empty(); numbers = numbers.subspan(in_each)) {
    Keypoint point = {as_fraction(numbers[0]), as_fraction(numbers[1]), kVisible};
    if (in_each == 3) {
      point[2] = static_cast<float>(std::clamp(numbers[2], 0.0, 255.0));
    } else if (point[0] < 0 || point[1] < 0 || (point[0] == 0 && point[1] == 0)) {
      point = {};
    }
    objects.keypoints.push_back(point);
  }
}

void add_line(std::span<const double> numbers, const YoloFormat& format, YoloLabels& labels) {
  Objects& objects = labels.objects;
  objects.labels.push_back(class_numbered(numbers[0], format));
  objects.crowd.push_back(0);
  std::vector<double>& polygon = labels.polygons.emplace_back();
  const std::span<const double> rest = numbers.subspan(1);
  const std::size_t expected =
      4 + to_size(std::int64_t{format.keypoints} * format.numbers_in_keypoint);
  if (rest.size() == expected) {
    objects.boxes.push_back(box_around_centre(rest));
    add_keypoints(rest.subspan(4), to_size(format.numbers_in_keypoint), objects);
  } else if (format.keypoints > 0) {
    throw BadData(fmt::format("it has {} numbers, and a class, a box and {} keypoints are {}",
                              numbers.size(), format.keypoints, expected + 1));
  } else if (rest.size() >= 6 && rest.size() % 2 == 0) {
    objects.boxes.push_back(box_around_polygon(rest));
    polygon.assign(rest.begin(), rest.end());
  } else {
    throw BadData(fmt::format(
        "it has {} numbers, and a class and a box are 5{}", numbers.size(),
        rest.size() == 5  ? " (a model's predictions have a confidence too, and are not labels)"
        : rest.size() > 5 ? " (if keypoints follow, set source.keypoint_shape)"
                          : ""));
  }
}

}  // namespace

YoloLabels YoloLabels::read(std::string_view text, const YoloFormat& format) {
  YoloLabels labels;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = take_line(text);
    try {
      const std::vector<double> numbers = numbers_on(trimmed(line.substr(0, line.find('#'))));
      if (!numbers.empty()) add_line(numbers, format, labels);
    } catch (const BadData& fault) {
      throw BadData(fmt::format("line {}: {}", number, fault.what()));
    }
  }
  return labels;
}

std::string read_small_text(const StoredFile& file, std::uint64_t most_bytes) {
  if (file.size() > most_bytes) {
    throw BadData(fmt::format("it is larger than the limit of {}", format_bytes(most_bytes)));
  }
  std::vector<std::uint8_t> bytes(file.size());
  if (!bytes.empty()) file.read(0, bytes);
  const std::string_view stored = text_of(bytes);
  std::string text =
      is_ascii(stored) ? std::string(stored) : to_utf8(stored, declared_encoding(stored));
  if (text.ends_with('\x1a')) text.pop_back();
  if (text.find('\0') != kNotFound) {
    throw BadData("it has a zero byte, so it is damaged, or is not text in UTF-8");
  }
  return text;
}

}  // namespace stoker::detection
