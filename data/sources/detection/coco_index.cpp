#include "data/sources/detection/coco_index.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/text.hpp"
#include "data/storage/checksum.hpp"

namespace stoker::detection::coco_index {
namespace {

/// A class's place in the list is its id, so there is no list if the ids reach this.
constexpr std::int64_t kMostClassIds = 1 << 17;

std::vector<std::string> classes_by_id(const std::map<std::int64_t, std::string>& categories) {
  if (categories.empty() || categories.begin()->first < 0 ||
      categories.rbegin()->first >= kMostClassIds) {
    return {};
  }
  std::vector<std::string> classes(to_size(categories.rbegin()->first + 1), Catalog::kNoClass);
  for (const auto& [id, name] : categories) classes[to_size(id)] = printable(name);
  return classes;
}

class CocoIndexer {
 public:
  CocoIndexer(CocoFile file, const Coco& spec, const Advance& advance)
      : file_(std::move(file)),
        spec_(spec),
        advance_(advance),
        omissions_(spec.leave_out, spec.accept) {}

  IndexParts build(const std::set<std::string, std::less<>>& missing) {
    sort_images();
    count_objects();
    choose_images(missing);
    Catalog catalog{schema_of_objects(optional_), classes_by_id(file_.categories), {}, {}};
    omissions_.report(catalog);
    add_columns(catalog.schema);
    add_tables();
    return index_.parts(catalog);
  }

 private:
  static constexpr std::uint64_t kLeftOut = UINT64_MAX;

  void pace(std::size_t step) const {
    if (step % 16384 == 0) advance_(0);
  }

  [[nodiscard]] std::string id_of(const CocoImage& image) const {
    return image.text_id.size > 0 ? shown(file_.text(image.text_id)) : std::to_string(image.id);
  }

  void sort_images() {
    Spill<CocoImage>& images = file_.images;
    std::ranges::sort(images, {},
                      [](const CocoImage& image) { return std::pair(image.id, image.name.begin); });
    std::size_t kept = 1;
    for (const CocoImage& image : std::span(images).subspan(1)) {
      const CocoImage& last = images[kept - 1];
      if (image.id != last.id) {
        images[kept++] = image;
      } else if (file_.text(image.name) == file_.text(last.name)) {
        omissions_.note(omission::kDuplicates, fmt::format("{} is listed twice, with the id {}",
                                                           file_.text(image.name), id_of(image)));
      } else {
        throw BadData(
            fmt::format("{} and {} both have the id {}, so their objects cannot be told apart",
                        file_.text(last.name), file_.text(image.name), id_of(image)));
      }
    }
    images.resize(kept);
  }

  /// Replaces each object's `image` by that image's place in `file_.images`, or by -1.
  void count_objects() {
    counts_.resize(file_.images.size());
    for (std::size_t at = 0; CocoObject& object : file_.objects) {
      const CocoImage* const image =
          std::ranges::lower_bound(file_.images, object.image, {}, &CocoImage::id);
      const bool has_image = image != file_.images.end() && image->id == object.image;
      if (!has_image) {
        omissions_.note(
            omission::kUnlisted,
            fmt::format(R"(annotations[{}] has an image_id that is not in "images")", at));
      } else if (!file_.categories.empty() && !file_.categories.contains(object.label)) {
        omissions_.suspect(
            suspicion::kPairing,
            fmt::format(R"(annotations[{}] has the category_id {}, which is not in "categories")",
                        at, object.label));
      }
      const bool is_kept = has_image && (spec_.crowds || object.is_crowd == 0);
      object.image = is_kept ? image - file_.images.begin() : -1;
      if (is_kept) ++counts_[to_size(object.image)];
      if ((object.flaws & CocoObject::kBadKeypoints) == 0) {
        optional_.keypoints =
            std::max(optional_.keypoints, static_cast<int>(object.keypoints.size));
      }
      optional_.has_masks = optional_.has_masks || object.outline.size > 0;
      pace(++at);
    }
  }

  void choose_images(const std::set<std::string, std::less<>>& missing) {
    Spill<std::uint64_t> order;
    order.resize(file_.images.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::uint64_t at) {
      return std::pair(file_.text(file_.images[at].text_id), at);
    });
    starts_.resize(file_.images.size(), kLeftOut);
    index_.begin_group("");
    for (std::size_t step = 0; const std::uint64_t at : order) {
      pace(++step);
      const CocoImage& image = file_.images[at];
      if (missing.contains(file_.text(image.name)) || (counts_[at] == 0 && !spec_.backgrounds))
        continue;
      index_.add(file_.text(image.name), Index::kNoLabel);
      starts_[at] = ends_.empty() ? 0 : ends_.back();
      ends_.push_back(starts_[at] + counts_[at]);
      images_.push_back(image);
      optional_.has_text_ids = optional_.has_text_ids || image.text_id.size > 0;
      optional_.has_sizes = optional_.has_sizes && image.size.width > 0;
    }
    if (!images_.empty()) return;
    throw BadData(spec_.backgrounds ? "all its images are missing"
                                    : "no image has an object, and source.backgrounds is false");
  }

  void add_columns(const Schema& schema) {
    for (std::size_t column = 0; column < schema.size(); ++column) {
      const Column& found = schema[column];
      if (found.kind != Column::Kind::tensor) continue;
      Spill<std::int32_t> lengths;
      Spill<double> values;
      for (std::size_t at = 0; at < images_.size(); ++at) {
        const CocoImage& image = images_[at];
        if (found.varies()) {
          lengths.push_back(static_cast<std::int32_t>(ends_[at] - (at == 0 ? 0 : ends_[at - 1])));
        } else if (found.name == "image_id") {
          values.push_back(static_cast<double>(image.id));
        } else {
          values.push_back(found.name == "width" ? image.size.width : image.size.height);
        }
      }
      index_.set_lengths(column, std::move(lengths));
      index_.set_values(column, std::move(values));
      advance_(0);
    }
  }

  void add_tables() {
    Spill<CocoObject> objects;
    objects.resize(ends_.back());
    for (std::size_t step = 0; const CocoObject& object : file_.objects) {
      pace(++step);
      if (object.image < 0 || starts_[to_size(object.image)] == kLeftOut) continue;
      objects[starts_[to_size(object.image)]++] = object;
    }
    add_table(kImages, std::move(images_));
    add_table(kObjects, std::move(objects));
    add_table(kObjectEnds, std::move(ends_));
    add_table(kTexts, std::move(file_.texts));
    add_table(kKeypoints, std::move(file_.keypoints));
    add_table(kOutlines, std::move(file_.outlines));
  }

  template <class Item>
  void add_table(Table table, Spill<Item> items) {
    constexpr std::size_t kAtOnce = 8 << 20;
    for (Bytes rest = bytes_of(items); !rest.empty(); advance_(0)) {
      const Bytes part = rest.first(std::min(kAtOnce, rest.size()));
      index_.content().add(checksum(part));
      rest = rest.subspan(part.size());
    }
    index_.set_table(table, std::move(items));
  }

  CocoFile file_;
  const Coco& spec_;
  const Advance& advance_;
  Omissions omissions_;
  OptionalColumns optional_{.has_sizes = true, .has_areas = true};
  IndexBuilder index_;

  // For each of the file's images: how many objects it has, and where they go.
  Spill<std::uint64_t> counts_;
  Spill<std::uint64_t> starts_;

  // For each sample.
  Spill<CocoImage> images_;
  Spill<std::uint64_t> ends_;
};

}  // namespace

IndexParts build(CocoFile file, const Coco& spec, const std::set<std::string, std::less<>>& missing,
                 const Advance& advance) {
  return CocoIndexer(std::move(file), spec, advance).build(missing);
}

}  // namespace stoker::detection::coco_index
