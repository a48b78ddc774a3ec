// COCO's JSON, its polygons and its run lengths.

#include "data/sources/detection/outline.hpp"
#include "tests/fuzz/source_trial.hpp"

namespace {

/// A polygon's mask does not depend on which corner comes first.
void check_polygon(std::string_view text) {
  constexpr int kSide = 12;
  std::vector<double> corners;
  for (const char c : text.substr(0, std::min<std::size_t>(text.size(), 16) / 2 * 2)) {
    corners.push_back((static_cast<unsigned char>(c) % 61 * 0.3) - 3);
  }
  const auto draw = [&] {
    std::vector<std::int32_t> outline;
    stoker::detection::OutlineWriter(outline).add_polygon(corners);
    std::vector<std::uint8_t> mask(std::size_t{kSide} * kSide);
    stoker::detection::draw_outline(outline, {{kSide, kSide}, mask.data(), 1, kSide});
    return mask;
  };
  const std::vector<std::uint8_t> first = draw();
  if (!corners.empty()) std::ranges::rotate(corners, corners.begin() + 2);
  fuzz::require(draw() == first, "a polygon may start at any corner");
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  const std::string start =
      R"({"info": {"a": [1]}, "images": [{"id": 1, "file_name": "p.pgm", "width": 4, "height": 3}],)"
      R"( "categories": [{"id": 2, "name": "cat"}], "annotations": [{"image_id": 1, )"
      R"("category_id": 2, "bbox": [0, 1, 2.5, 1], )";
  const std::string keyed =
      R"({"images": [{"id": "a", "coco_url": "p.pgm"}, {"id": 3, "file_name": "q.pgm"}],)";
  return {start + R"("segmentation": [[0, 0, 3.5, 0.2, 2, 3], [1, 1, 9, 1, 1, -4]], "area": 3}]})",
          start + R"("segmentation": {"size": [3, 4], "counts": [2, 5, 5]}, "iscrowd": 1}]})",
          start + R"("segmentation": {"size": [3, 4], "counts": "2231"}}]})",
          start + R"("keypoints": [1, 2, 2, 0, 0, 0]}, {"image_id": 1.0, "category_id": "2"}]})",
          "\uFEFF" + keyed + "\r\n" + R"("annotations": [], "n": null})"};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::set_cache(false);
  std::string text(fuzz::as_text(data, size));
  check_polygon(text);
  // So that it can name no file outside the scratch folder.
  std::ranges::replace(text, '/', '_');
  std::ranges::replace(text, '\\', '_');
  if (text.starts_with("\x1f\x8b") || text.starts_with("\x28\xb5")) return 0;
  static const std::string picture = fuzz::scratch_file("p.pgm", "P5 4 3 255 abcdefghijkl");
  const std::filesystem::path file = fuzz::scratch_file("coco.json", text);
  fuzz::try_source(stoker::Coco{.path = file,
                                .root = file.parent_path(),
                                .crowds = size % 2 == 0,
                                .leave_out = {"missing"},
                                .accept = {"resized"}});
  return 0;
}
