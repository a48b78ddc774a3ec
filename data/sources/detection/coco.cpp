#include <algorithm>

#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "data/listings/open_index.hpp"
#include "data/sources/detection/coco_index.hpp"
#include "data/sources/detection/coco_pictures.hpp"
#include "data/sources/detection/nearby_files.hpp"
#include "data/sources/manifest/cell_files.hpp"
#include "data/sources/source_kind.hpp"
#include "data/storage/inflate.hpp"

namespace stoker {
namespace detection {
namespace {

class CocoSource final : public AnnotatedSource {
 public:
  CocoSource(Coco spec, const Limits& limits)
      : AnnotatedSource(spec.drawn_on, spec.accept, limits), spec_(std::move(spec)) {}

  std::vector<std::uint8_t> list(const std::function<void()>& alive) override {
    const std::string path = spec_.path.string();
    Progress progress(path, alive);
    const Advance advance = progress.advance();
    Omissions omissions(spec_.leave_out, spec_.accept);
    IndexParts parts;
    blaming("path", path, [&] {
      if (is_folder(path)) throw BadData("it is a folder; name the JSON file of annotations");
      const DataFile file = examine(path);
      progress.expect(file.size);
      parts = index_without("", {}, file, advance);
      // What `stoker index` stores does not depend on the pictures.
      if (listings().settings().writer != nullptr) return;

      std::vector<std::uint8_t> bytes = parts.pack();
      const auto [root, dropped] = find_pictures(spec_, open_index(bytes, alive), advance);
      if (!dropped.empty()) {
        parts = index_without(dropped, {}, file, advance);
        bytes = parts.pack();
      }
      const Index index = open_index(bytes, alive);
      const bool drops = omissions.allows(omission::kMissing);
      const Names missing = find_missing_pictures(root, index, drops, advance);
      if (!missing.empty()) {
        const std::string example = file_path(root, *missing.begin());
        if (std::ssize(missing) == index.size()) {
          throw BadData(
              fmt::format("all its images are missing, such as {} (see source.root)", example));
        }
        omissions.note(omission::kMissing, example + " is missing", missing.size());
        if (drops) parts = index_without(dropped, missing, file, advance);
      }
      parts.catalog.root = root;
    });
    omissions.report(parts.catalog);
    progress.finish(parts.samples);
    return finish(std::move(parts));
  }

  // The index's digest covers the objects.
  std::vector<Value> stored_values(const Index& index, std::int64_t sample) override {
    const auto file = open_picture(index, sample);
    return {{file, 0, file->size()}};
  }

 private:
  using Names = std::set<std::string, std::less<>>;

  /// Leaves `folders` off the start of the pictures' names, and then the `missing` pictures out.
  IndexParts index_without(const std::string& folders, const Names& missing, const DataFile& file,
                           const Advance& advance) {
    Hash options = hash_of_allowances(spec_.leave_out, spec_.accept);
    options.add(spec_.crowds ? 1U : 0U).add(spec_.backgrounds ? 1U : 0U);
    options.add(folders);
    for (const std::string& name : missing) options.add(name);
    const ListingKey key = ListingKey::of_source({file}, coco_index::kKind, options.value());
    std::optional<IndexParts> parts = listings().find(key, advance);
    if (!parts) {
      const auto make = [&](const Advance& working) {
        ByteReader reader(inflated_if_compressed(file, limits(), working), working);
        CocoFile coco = CocoFile::read(reader);
        for (CocoImage& image : coco.images) {
          if (!coco.text(image.name).starts_with(folders)) continue;
          image.name = {image.name.begin + folders.size(), image.name.size - folders.size()};
        }
        return Listings::Made{coco_index::build(std::move(coco), spec_, missing, working)};
      };
      parts = listings().would_keep(file.size) ? listings().keep(key, advance, make)
                                               : make(advance).parts;
    }
    parts->digests.versions = key.version();
    return std::move(*parts);
  }

  static std::string picture_path(const Index& index, std::int64_t sample) {
    return file_path(index.catalog().root, index.key(sample));
  }

  template <class T>
  static std::span<const T> items_in(const Index& index, coco_index::Table table, Stretch stretch) {
    return index.items<T>(table).slice(stretch.begin, stretch.size);
  }

  static std::string text_in(const Index& index, Stretch stretch) {
    const auto text = items_in<char>(index, coco_index::kTexts, stretch);
    return {text.begin(), text.end()};
  }

  static const CocoImage& image_of(const Index& index, std::int64_t sample) {
    return index.items<CocoImage>(coco_index::kImages)[to_size(sample)];
  }

  std::shared_ptr<const StoredFile> open_picture(const Index& index, std::int64_t sample) override {
    return open_file(picture_path(index, sample));
  }

  void prefetch_picture(const Index& index, std::int64_t sample) override {
    prefetch_file(picture_path(index, sample));
  }

  Objects read_objects(const Index& index, std::int64_t sample,
                       std::int64_t& /*written*/) override {
    listed_ = index.items<CocoObject>(coco_index::kObjects)
                  .row(index.items<std::uint64_t>(coco_index::kObjectEnds), to_size(sample));
    const Schema& schema = index.catalog().schema;
    const auto posed = std::ranges::find(schema, "keypoints", &Column::name);
    const std::size_t points = posed == schema.end() ? 0 : to_size(posed->shape.extents[1]);
    require_within_limit(listed_.size() * points * sizeof(Keypoint));

    Objects all;
    const Extent size = image_of(index, sample).size;
    if (size.width > 0 && size.height > 0) all.size = size;
    for (const CocoObject& object : listed_) {
      all.labels.push_back(object.label);
      all.crowd.push_back(object.is_crowd);
      all.areas.push_back(object.area);
      all.boxes.push_back(object.box);
      if ((object.flaws & CocoObject::kBadBox) != 0) {
        all.flaw_of_boxes = text_in(index, object.box_flaw);
      }
      if ((object.flaws & CocoObject::kBadKeypoints) != 0) {
        all.flaw_of_keypoints = text_in(index, object.keypoints);
      } else {
        const auto own = items_in<Keypoint>(index, coco_index::kKeypoints, object.keypoints);
        all.keypoints.insert(all.keypoints.end(), own.begin(), own.end());
      }
      all.keypoints.resize(all.labels.size() * points);
    }
    return all;
  }

  void draw_mask(const Index& index, std::size_t number, const MaskView& mask) override {
    const CocoObject& object = listed_[number];
    if ((object.flaws & CocoObject::kBadOutline) != 0)
      throw BadData(text_in(index, object.outline));
    try {
      if (object.outline.size == 0) throw BadData(R"(it has no "segmentation")");
      draw_outline(items_in<std::int32_t>(index, coco_index::kOutlines, object.outline), mask);
    } catch (const BadData& fault) {
      throw BadData(fmt::format("the image's object {} has no mask: {}", number, fault.what()));
    }
  }

  Value open_fact(const Index& index, std::int64_t sample, std::size_t column) override {
    const Column& wanted = index.catalog().schema[column];
    const CocoImage& image = image_of(index, sample);
    if (wanted.name == "height") return Value(image.size.height);
    if (wanted.name == "width") return Value(image.size.width);
    if (!wanted.is_text) return Value(image.id);
    const std::string id =
        image.text_id.size > 0 ? text_in(index, image.text_id) : std::to_string(image.id);
    if (id != text_id_) text_id_ = id;
    return Value(bytes_of(text_id_));
  }

  Coco spec_;
  std::span<const CocoObject> listed_;
  std::string text_id_;
};

}  // namespace
}  // namespace detection

const SourceKind<Coco> kinds::kCoco{
    .summary = "Images with boxes, keypoints and masks, from COCO's JSON.",
    .open = open_as<detection::CocoSource>,
};

}  // namespace stoker
