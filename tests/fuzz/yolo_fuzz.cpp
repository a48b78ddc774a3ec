// YOLO's label files, and its data.yaml.

#include <cmath>

#include "data/sources/detection/yolo_labels.hpp"
#include "data/sources/detection/yolo_settings.hpp"
#include "tests/fuzz/source_trial.hpp"

namespace {

using stoker::detection::YoloLabels;

void check_labels(std::string_view text, int keypoints) try {
  const YoloLabels labels = YoloLabels::read(text, {keypoints, 3});
  const std::size_t count = labels.objects.labels.size();
  fuzz::require(labels.objects.boxes.size() == count && labels.polygons.size() == count &&
                    labels.objects.keypoints.size() == count * stoker::to_size(keypoints),
                "every object has every column");
  for (const auto& box : labels.objects.boxes) {
    fuzz::require(std::ranges::all_of(box, [](float edge) { return std::abs(edge) <= 3; }),
                  "a box is near its picture");
  }
  const YoloLabels twice =
      YoloLabels::read(std::string(text) + "\r\n" + std::string(text), {keypoints, 3});
  fuzz::require(twice.objects.labels.size() == 2 * count, "lines do not depend on each other");
} catch (const stoker::BadData&) {  // NOLINT(bugprone-empty-catch): a bad sample
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  return {"0 0.5 0.5 0.25 0.5\r\n\n1.0\t.1 .2 1e-1 0.3 # a cat\n",
          "2 0.1 0.1 0.9 0.2 0.5 0.8\n0 0 0 1 0 1 1 0 1",
          "\uFEFF0 0,5 0,5 0,2 0,2\n1,0.5,0.5,0.2,0.2",
          "0 0.5 0.5 0.4 0.4 0.4 0.4 2 0 0 0\n",
          "path: ../a\ntrain: [images/train, b.txt]\nval:\nnc: 2\nnames:\n  0: cat\n  1: 'a dog'\n",
          "names: &n [a, b]\nkpt_shape: [2, 3]\ntest: *n\ndownload: |\n  text\n"};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::set_cache(false);
  const std::string_view text = fuzz::as_text(data, size);
  check_labels(text, 0);
  check_labels(text, 2);
  try {
    const auto settings = stoker::detection::YoloSettings::read(text);
    fuzz::require(!settings || settings->classes.size() <= size + (1U << 17U), "classes are few");
  } catch (const stoker::BadData&) {  // NOLINT(bugprone-empty-catch): it is refused
  }
  static const std::string picture = fuzz::scratch_file("p.pgm", "P5 4 3 255 abcdefghijkl");
  const std::filesystem::path file = fuzz::scratch_file("p.txt", text);
  fuzz::try_source(stoker::Yolo{.path = file.parent_path()});
  return 0;
}
