// The index names each sample's two files. Label files are read with their samples, so a start
// takes only the time to list the folders.

#include <algorithm>

#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "data/sources/detection/annotated_source.hpp"
#include "data/sources/detection/nearby_files.hpp"
#include "data/sources/detection/yolo_files.hpp"
#include "data/sources/detection/yolo_labels.hpp"
#include "data/sources/source_kind.hpp"
#include "data/storage/data_file.hpp"

namespace stoker {
namespace detection {
namespace {

enum YoloTable : std::uint8_t {
  kYoloFormat = AnnotatedSource::kFirstOwnTable,
  kLabelPaths,  ///< From the catalog's root, like the keys.
  kLabelPathEnds,
  kObjectVersions,  ///< In a bucket, for each sample's image and then its labels.
};

struct ObjectVersion {
  std::uint64_t size;
  std::uint64_t tag;
};

/// This many label files are read at the start, to see what kind they are.
constexpr std::size_t kLabelFilesSeen = 64;

YoloFormat format_of(const Yolo& spec, const YoloLayout& layout) {
  const std::vector<int>& shape =
      spec.keypoint_shape.empty() ? layout.keypoint_shape : spec.keypoint_shape;
  if (shape.empty()) return {.classes = layout.classes.size()};
  if (shape.size() != 2 || shape[0] < 1 || shape[0] > 4096 || shape[1] < 2 || shape[1] > 3) {
    throw BadData(fmt::format(
        "{} must be the number of keypoints, from 1 to 4096, and then 2 or 3, as in [17, 3]",
        spec.keypoint_shape.empty() ? "its kpt_shape" : "source.keypoint_shape"));
  }
  return {shape[0], shape[1], layout.classes.size()};
}

/// Whether a polygon would do as a box and keypoints inside it.
bool may_be_pose(const std::vector<double>& numbers) {
  constexpr double kMargin = 0.02;
  if (std::ranges::count(numbers, 2.0) > 0) return true;  // Only a visibility is that large.
  for (std::size_t at = 4; at < numbers.size(); ++at) {
    const double reach = (numbers[2 + (at % 2)] / 2) + kMargin;
    const bool is_visibility = numbers[at] == 0 || numbers[at] == 1;
    if (!is_visibility && std::abs(numbers[at] - numbers[at % 2]) > reach) return false;
  }
  // The corners of a small polygon lie near each other, but a box's size need not be near its
  // centre.
  return std::abs(numbers[2] - numbers[0]) + std::abs(numbers[3] - numbers[1]) >
         2 * (std::abs(numbers[4] - numbers[0]) + std::abs(numbers[5] - numbers[1]));
}

/// The polygons in a few of the label files.
std::vector<std::vector<double>> some_polygons(const std::vector<YoloPair>& pairs,
                                               const YoloFormat& format, const Advance& advance) {
  std::vector<const YoloFile*> files;
  for (const YoloPair& pair : pairs) {
    if (!pair.labels.path.empty()) files.push_back(&pair.labels);
  }
  std::vector<YoloLabels> seen(std::min(files.size(), kLabelFilesSeen));
  in_parallel(seen.size(), advance, [&](std::size_t at, const Advance& /*advance*/) {
    try {
      const std::string& path = files[at * files.size() / seen.size()]->path;
      seen[at] = YoloLabels::read(read_small_text(*open_file(path)), format);
    } catch (const BadData&) {       // NOLINT(bugprone-empty-catch): loading the sample reports it
    } catch (const LastingFault&) {  // NOLINT(bugprone-empty-catch)
    }
  });
  std::vector<std::vector<double>> polygons;
  for (YoloLabels& labels : seen) std::ranges::move(labels.polygons, std::back_inserter(polygons));
  std::erase(polygons, std::vector<double>());
  return polygons;
}

void suspect_poses(const std::vector<std::vector<double>>& polygons, Omissions& omissions) {
  const auto has_same_size = [&](const auto& each) { return each.size() == polygons[0].size(); };
  if (!std::ranges::all_of(polygons, has_same_size) ||
      2 * std::ranges::count_if(polygons, may_be_pose) <= std::ssize(polygons)) {
    return;
  }
  omissions.suspect(suspicion::kFormat,
                    "the label files would be read as polygons, but look like boxes with "
                    "keypoints, which need source.keypoint_shape");
}

/// Images without a label file are backgrounds, but a whole folder of them is rarely meant to be.
void suspect_lack_of_labels(const YoloLayout& layout, const std::vector<YoloPair>& pairs,
                            Omissions& omissions) {
  for (const std::string& place : layout.places) {
    const std::string_view folder = place.ends_with('/') ? std::string_view(place) : "";
    const auto own = std::ranges::equal_range(pairs, folder, {}, [&](const YoloPair& pair) {
      return std::string_view(pair.image.path).substr(0, folder.size());
    });
    const auto has_labels = [](const YoloPair& pair) { return !pair.labels.path.empty(); };
    if (own.empty() || std::ranges::any_of(own, has_labels)) continue;
    const std::string& image = own.front().image.path;
    omissions.suspect(
        suspicion::kPairing,
        fmt::format("no image in {} has a label file, which for {} would be {}{}.txt", place, image,
                    label_folder_for(folder_above(image)), stem_of(last_name(image))),
        own.size());
  }
}

std::string folder_of_all(const std::vector<YoloPair>& pairs) {
  std::string_view common = pairs.front().image.path;
  for (const YoloPair& pair : pairs) {
    for (const std::string* const path : {&pair.image.path, &pair.labels.path}) {
      if (!path->empty()) common = {common.begin(), std::ranges::mismatch(common, *path).in1};
    }
  }
  return std::string(common.substr(0, common.rfind('/') + 1));
}

IndexBuilder index_of_pairs(const std::vector<YoloPair>& pairs, std::size_t root_size) {
  IndexBuilder index;
  Spill<char> paths;
  Spill<std::uint64_t> ends;
  Spill<ObjectVersion> versions;
  index.begin_group("");
  for (const auto& [image, labels] : pairs) {
    index.add(std::string_view(image.path).substr(root_size), Index::kNoLabel);
    const auto name = std::string_view(labels.path).substr(std::min(root_size, labels.path.size()));
    paths.append(name);
    ends.push_back(paths.size());
    index.content().add(name);
    if (!is_url(pairs.front().image.path)) continue;
    for (const YoloFile* const file : {&image, &labels}) {
      versions.push_back({file->size, file->tag});
      index.versions().add(file->size).add(file->tag);
    }
  }
  index.set_table(kLabelPaths, std::move(paths));
  index.set_table(kLabelPathEnds, std::move(ends));
  index.set_table(kObjectVersions, std::move(versions));
  return index;
}

class YoloSource final : public AnnotatedSource {
 public:
  YoloSource(Yolo spec, const Limits& limits)
      : AnnotatedSource(spec.drawn_on, spec.accept, limits), spec_(std::move(spec)) {}

  std::vector<std::uint8_t> list(const std::function<void()>& alive) override {
    if (spec_.path.empty())
      throw PipelineError("source.path: it is empty; name a dataset's folder");
    if (spec_.first_label != 0 && spec_.first_label != 1) {
      throw PipelineError(
          fmt::format("source.first_label: expected 0 or 1, found {}", spec_.first_label));
    }
    Progress progress(spec_.path.string(), alive);
    IndexParts parts;
    blaming("path", spec_.path.string(), [&] { parts = make_index(progress.advance()); });
    progress.finish(parts.samples);
    return finish(std::move(parts));
  }

  std::vector<Value> stored_values(const Index& index, std::int64_t sample) override {
    std::vector<Value> values;
    for (const auto& file : {open_picture(index, sample), open_labels(index, sample)}) {
      if (file) values.emplace_back(file, 0, file->size());
    }
    return values;
  }

 private:
  IndexParts make_index(const Advance& advance) {
    Omissions omissions(spec_.leave_out, spec_.accept);
    const YoloLayout layout = YoloLayout::find(spec_, advance);
    const YoloFormat format = format_of(spec_, layout);
    const std::vector<YoloPair> pairs = list_yolo_files(layout, omissions, advance);
    const std::string& example = omissions.first_example();
    if (pairs.empty()) {
      throw BadData(fmt::format("there are no images in {}{}{}", layout.places.front(),
                                example.empty() ? "" : "; ", example));
    }
    suspect_lack_of_labels(layout, pairs, omissions);
    const auto polygons = some_polygons(pairs, format, advance);
    suspect_poses(polygons, omissions);

    Catalog catalog{schema_of_objects({.has_masks = !polygons.empty(),
                                       .keypoints = format.keypoints,
                                       .mirrored_points = layout.mirrored_points}),
                    layout.classes,
                    folder_of_all(pairs),
                    {}};
    if (spec_.first_label == 1 && !catalog.classes.empty()) {
      catalog.classes.insert(catalog.classes.begin(), "N/A");
    }
    omissions.report(catalog);
    IndexBuilder index = index_of_pairs(pairs, catalog.root.size());
    index.set_table(kYoloFormat, std::vector{format});
    return listings().share(index.parts(catalog), advance);
  }

  /// Empty if the sample has no label file.
  static std::string labels_path(const Index& index, std::int64_t sample) {
    const auto name = index.items<char>(kLabelPaths)
                          .row(index.items<std::uint64_t>(kLabelPathEnds), to_size(sample));
    return name.empty() ? "" : index.catalog().root + std::string(name.begin(), name.end());
  }

  static std::shared_ptr<const StoredFile> open_listed(const Index& index, std::string path,
                                                       std::size_t number) {
    const auto versions = index.items<ObjectVersion>(kObjectVersions);
    if (versions.empty() || versions[number].tag == 0) return open_file(std::move(path));
    return open_file(std::move(path),
                     {.stamp = {.size = versions[number].size, .tag = versions[number].tag}});
  }

  static void prefetch_listed(const Index& index, const std::string& path, std::size_t number) {
    if (index.items<ObjectVersion>(kObjectVersions).empty()) {
      prefetch_file(path);
    } else {
      const auto file = open_listed(index, path, number);
      file->prefetch(0, file->size());
    }
  }

  static std::shared_ptr<const StoredFile> open_labels(const Index& index, std::int64_t sample) {
    std::string path = labels_path(index, sample);
    return path.empty() ? nullptr : open_listed(index, std::move(path), (2 * to_size(sample)) + 1);
  }

  std::shared_ptr<const StoredFile> open_picture(const Index& index, std::int64_t sample) override {
    return open_listed(index, index.location(sample), 2 * to_size(sample));
  }

  void prefetch_picture(const Index& index, std::int64_t sample) override {
    prefetch_listed(index, index.location(sample), 2 * to_size(sample));
  }

  void prefetch_objects(const Index& index, std::int64_t sample) override {
    if (std::exchange(labels_hinted_, sample) == sample) return;
    const std::string path = labels_path(index, sample);
    if (!path.empty()) prefetch_listed(index, path, (2 * to_size(sample)) + 1);
  }

  Objects read_objects(const Index& index, std::int64_t sample, std::int64_t& written) override {
    labels_ = {};
    path_ = labels_path(index, sample);
    try {
      if (const auto file = open_labels(index, sample)) {
        labels_ = YoloLabels::read(read_small_text(*file), index.items<YoloFormat>(kYoloFormat)[0]);
        written = file->written(index.digests().listed);
      }
    } catch (const BadData& fault) {
      throw BadData(fmt::format("{}: {}", path_, fault.what()));
    } catch (const IoFault&) {
      rethrow_naming(path_);
    }
    for (std::int64_t& label : labels_.objects.labels) label += spec_.first_label;
    return std::move(labels_.objects);
  }

  void draw_mask(const Index& /*index*/, std::size_t object, const MaskView& mask) override {
    std::vector<double> corners = labels_.polygons[object];
    if (corners.empty()) {
      throw BadData(fmt::format("{}: its object {} is a box, and so has no mask", path_, object));
    }
    for (std::size_t at = 0; at < corners.size(); ++at) {
      corners[at] *= at % 2 == 0 ? mask.size.width : mask.size.height;
    }
    std::vector<std::int32_t> outline;
    OutlineWriter(outline).add_polygon(corners);
    draw_outline(outline, mask);
  }

  Value open_fact(const Index& /*index*/, std::int64_t sample, std::size_t /*column*/) override {
    return Value(sample);
  }

  Yolo spec_;
  std::string path_;
  YoloLabels labels_;
  std::int64_t labels_hinted_ = -1;
};

}  // namespace
}  // namespace detection

const SourceKind<Yolo> kinds::kYolo{
    .summary = "Images with boxes, keypoints or masks, from YOLO's label files.",
    .open = open_as<detection::YoloSource>,
};

}  // namespace stoker
