#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <set>
#include <utility>

#include "base/system/faults.hpp"
#include "data/sources/class_names.hpp"
#include "data/sources/folder/image_names.hpp"
#include "data/sources/folder/image_tree.hpp"
#include "data/sources/source_kind.hpp"
#include "data/storage/progress.hpp"
#include "data/storage/storage.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

constexpr std::size_t kLabelColumn = 1;

/// In a bucket, the index has a table with one of these for each image, which pins its version.
struct ImageVersion {
  std::uint64_t size;
  std::uint64_t tag;
};
constexpr std::size_t kImageVersions = 0;

constexpr std::size_t kClassesListedAhead = 256;

/// In `classes`, this stands for the images at the top, whatever folders lie beside them.
constexpr std::string_view kTopClass = ".";

bool contains(const std::vector<std::string>& sorted, const std::string& name) {
  return std::ranges::binary_search(sorted, name);
}

/// Refuses folders that look like splits. One "train" among other classes may be the vehicle.
void require_no_splits(const std::vector<std::string>& classes, const std::string& root) {
  std::vector<std::string> splits;
  std::set<SplitName> kinds;
  for (const std::string& name : classes) {
    if (split_named(name) == SplitName::none) continue;
    splits.push_back(name);
    kinds.insert(split_named(name));
  }
  const bool is_lone_split = classes.size() == 1 && splits.size() == 1;
  if (!is_lone_split && (kinds.size() < 2 || 2 * splits.size() < classes.size())) return;
  throw PipelineError(fmt::format(
      "source.path: {} of the {} folders in {} {} named like a split, such as \"{}\" (name one of "
      "them as the path, or if they are classes, list them in source.classes)",
      splits.size(), classes.size(), root, splits.size() == 1 ? "is" : "are", splits.front()));
}

std::vector<std::string> folders_in(const std::string& path, const std::function<void()>& alive) {
  std::vector<std::string> names;
  try {
    for (auto& [name, kind] : list_folder(path, alive).entries) {
      if (kind == FolderEntry::Kind::folder && kind_of_name(name) != NameKind::junk) {
        names.push_back(std::move(name));
      }
    }
  } catch (const IoFault&) {  // NOLINT(bugprone-empty-catch): only the checks need this folder
  }
  return names;
}

/// The folders in `top`, in order. Broken links count too, so that later classes keep their labels.
std::vector<std::string> classes_found_in(const ImageTree::Content& top) {
  std::vector<std::string> classes;
  std::ranges::merge(top.folders, top.broken_links, std::back_inserter(classes));
  return classes;
}

/// Checks classes that were inferred from folders. Throws PipelineError if they look like splits,
/// if two names look alike, or if the training split beside `root` gives them other labels. `root`
/// ends with a slash.
void require_plausible_classes(const std::vector<std::string>& classes, const std::string& root,
                               const std::function<void()>& alive) {
  require_no_splits(classes, root);
  if (classes.size() == 1) {
    const std::string wrapper = root + classes.front();
    require_no_splits(folders_in(wrapper, alive), wrapper);
  }
  if (const Lookalikes alike = find_lookalikes(classes); alike.pairs > 0) {
    throw PipelineError(fmt::format(
        R"(source.path: the folders "{}" and "{}" in {} look alike, but would be two classes )"
        "({} in all; join them, or if that is meant, list the classes in source.classes)",
        classes[alike.first], classes[alike.second], root, alike.count_in_words()));
  }
  const std::string mismatch = compare_with_training(
      std::filesystem::path(root).parent_path(), classes,
      [&](const std::filesystem::path& training) { return folders_in(training, alive); }, alive);
  if (!mismatch.empty()) throw PipelineError(fmt::format("source.path: {}: {}", root, mismatch));
}

class FolderLister {
 public:
  FolderLister(const ImageFolder& spec, const std::string& root, std::function<void()> alive)
      : spec_(spec),
        root_(root),
        alive_(std::move(alive)),
        omissions_(spec.leave_out, spec.accept),
        tree_(root, alive_, omissions_) {}

  /// Sets the catalog's classes, notes and refusals.
  IndexBuilder list(Catalog& catalog) {
    const ImageTree::Content& top = tree_.top();
    const bool is_given = !spec_.classes.empty();
    if (is_given) check_given_classes();
    catalog.classes = is_given ? spec_.classes : classes_found_in(top);
    for (std::size_t label = 0; label < catalog.classes.size(); ++label) {
      if (is_url(root_) && label % kClassesListedAhead == 0) {
        const auto rest = std::span(catalog.classes).subspan(label);
        tree_.list_ahead(rest.first(std::min(rest.size(), kClassesListedAhead)));
      }
      add_class(catalog.classes[label], static_cast<std::int32_t>(label));
    }
    if (!is_given && index_.size() == 0) {
      const auto folder = std::filesystem::path(normal_path(root_)).parent_path();
      catalog.classes = {folder.filename().string()};
      add_top_images(0);
    } else {
      if (!is_given) require_plausible_classes(catalog.classes, root_, alive_);
      note_around_classes();
    }
    if (index_.size() == 0) {
      const std::string& example = omissions_.first_example();
      throw PipelineError(fmt::format(
          "source.path: {} has no images{} (files ending in {}); {}", spec_.path.string(),
          is_given ? " in source.classes" : "", image_suffixes(),
          example.empty() ? "shards, tables and arrays need a pipeline with another source"
                          : example));
    }
    omissions_.report(catalog);
    if (!versions_.empty()) index_.set_table(kImageVersions, std::move(versions_));
    return std::move(index_);
  }

 private:
  void check_given_classes() const {
    std::set<std::string_view> seen;
    for (const std::string& name : spec_.classes) {
      if (seen.insert(name).second) continue;
      throw PipelineError(fmt::format("source.classes: \"{}\" is named twice", name));
    }
    const auto exists = [&](const std::string& name) {
      return name == kTopClass || contains(tree_.top().folders, name);
    };
    if (std::ranges::any_of(spec_.classes, exists)) return;
    throw PipelineError(fmt::format("source.classes: {} has no class folder \"{}\"{}",
                                    spec_.path.string(), spec_.classes.front(),
                                    spec_.classes.size() > 1 ? ", nor any of the others" : ""));
  }

  void add_group(std::string group, const std::vector<std::string>& images,
                 const std::vector<FileStamp>& stamps, std::int32_t label) {
    index_.begin_group(std::move(group));
    for (const std::string& image : images) index_.add(image, label);
    for (const FileStamp& stamp : stamps) {
      versions_.push_back({stamp.size, stamp.tag});
      index_.versions().add(stamp.size).add(stamp.tag);
    }
  }

  void add_top_images(std::int32_t label) {
    add_group("", tree_.top().images, tree_.top().stamps, label);
    has_top_class_ = true;
  }

  void add_class(const std::string& name, std::int32_t label) {
    if (name == kTopClass) {
      add_top_images(label);
    } else if (contains(tree_.top().broken_links, name)) {
      omissions_.note(omission::kLinks, root_ + name + " is a link to nowhere");
    } else if (!contains(tree_.top().folders, name)) {
      omissions_.note(omission::kMissing, "the class folder " + root_ + name + " is missing");
      lacks_class_ = true;
    } else {
      const std::vector<ImageGroup> groups = tree_.images_below(name);
      if (groups.empty()) empty_classes_.push_back(name);
      for (const ImageGroup& group : groups) {
        add_group(group.folder + "/", group.names, group.stamps, label);
      }
    }
  }

  /// Notes what the class folders leave out. It is not called for a folder that has no class
  /// folders.
  void note_around_classes() {
    const ImageTree::Content& top = tree_.top();
    for (const std::string& name : empty_classes_) {
      omissions_.note(omission::kEmpty, "the class folder " + root_ + name + " has no images");
    }
    if (!top.images.empty() && !has_top_class_) {
      omissions_.note(
          omission::kLooseFiles,
          fmt::format(
              R"({}{} lies beside the class folders; to read only such images, set source.classes to ["."])",
              root_, top.images.front()),
          top.images.size());
    }
    if (spec_.classes.empty()) note_packed_classes();
    // A folder that is not in `classes` is normally left out on purpose. But if a class in the list
    // has no folder, its name may be misspelt.
    if (!lacks_class_) return;
    const std::set<std::string_view> listed(spec_.classes.begin(), spec_.classes.end());
    for (const std::string& name : top.folders) {
      if (listed.contains(name)) continue;
      omissions_.note(omission::kUnlisted, root_ + name + " is not in source.classes");
    }
  }

  /// Notes archives that look like classes which were never unpacked, as ImageNet has one for each
  /// class. The download itself often lies beside the class folders too, so a lone archive counts
  /// only if its name is about as long as theirs.
  void note_packed_classes() {
    const std::vector<std::string>& folders = tree_.top().folders;
    const auto stem = [](const std::string& name) { return name.substr(0, name.find('.')); };
    std::vector<std::string> packed;
    for (const std::string& name : tree_.top().archives) {
      if (!contains(folders, stem(name)) && split_named(name) == SplitName::none)
        packed.push_back(name);
    }
    if (packed.empty()) return;
    const auto [shortest, longest] = std::ranges::minmax_element(folders, {}, &std::string::size);
    const std::string first = stem(packed.front());
    const bool is_like_class = !folders.empty() && first.size() >= shortest->size() &&
                               first.size() <= longest->size() && first != "archive";
    if (packed.size() == 1 && !is_like_class) return;
    omissions_.note(omission::kLooseFiles,
                    root_ + packed.front() + " lies beside the class folders, and is not unpacked",
                    packed.size());
  }

  const ImageFolder& spec_;
  const std::string& root_;
  std::function<void()> alive_;
  Omissions omissions_;
  ImageTree tree_;
  IndexBuilder index_;
  Spill<ImageVersion> versions_;
  std::vector<std::string> empty_classes_;
  bool has_top_class_ = false;
  bool lacks_class_ = false;
};

class ImageFolderSource final : public Source {
 public:
  ImageFolderSource(ImageFolder spec, const Limits& limits)
      : Source(limits), spec_(std::move(spec)) {}

  std::vector<std::uint8_t> list(const std::function<void()>& alive) override {
    const std::string path = spec_.path.string();
    if (path.empty()) throw PipelineError("source.path: it is empty; name a folder of images");
    Catalog catalog;
    catalog.schema = {{.name = "image"},
                      {.name = "label", .kind = Column::Kind::tensor, .dtype = DType::int64}};
    catalog.root = path.ends_with('/') ? path : path + "/";

    Progress progress(path, alive);
    const IndexBuilder index = FolderLister(spec_, catalog.root, [advance = progress.advance()] {
                                 advance(0);
                               }).list(catalog);
    progress.finish(index.size());
    return share(index, catalog, alive);
  }

 protected:
  Value open(const Index& index, std::int64_t sample, std::size_t column) override {
    if (column == kLabelColumn) return Value(index.label(sample));
    const auto versions = index.items<ImageVersion>(kImageVersions);
    if (versions.empty()) return whole(open_file(index.location(sample)));
    const auto [size, tag] = versions[to_size(sample)];
    return whole(open_file(index.location(sample), {.stamp = {.size = size, .tag = tag}}));
  }

  void hint(const Index& index, std::int64_t sample, std::size_t column) override {
    if (column == kLabelColumn) return;
    if (index.items<ImageVersion>(kImageVersions).empty()) {
      prefetch_file(index.location(sample));
    } else {
      Source::hint(index, sample, column);
    }
  }

 private:
  static Value whole(const std::shared_ptr<const StoredFile>& file) {
    return {file, 0, file->size()};
  }

  ImageFolder spec_;
};

}  // namespace

const SourceKind<ImageFolder> kinds::kImageFolder{
    .summary = "A folder with a folder of images for each class.",
    .open = open_as<ImageFolderSource>,
};

}  // namespace stoker
