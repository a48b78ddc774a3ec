#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "datasets/formats.hpp"
#include "datasets/image_tree.hpp"
#include "datasets/progress.hpp"
#include "datasets/storage.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

constexpr std::size_t kLabelColumn = 1;

void check_classes(const std::vector<std::string>& classes, const std::vector<std::string>& folders,
                   const std::string& path) {
  std::set<std::string_view> seen;
  for (const std::string& name : classes) {
    if (!seen.insert(name).second) {
      throw PipelineError(fmt::format("source.classes: \"{}\" is named twice", name));
    }
  }
  const auto exists = [&](const std::string& name) {
    return std::ranges::binary_search(folders, name);
  };
  if (!classes.empty() && std::ranges::none_of(classes, exists)) {
    throw PipelineError(fmt::format("source.classes: {} has no class folder \"{}\"{}", path,
                                    classes.front(),
                                    classes.size() > 1 ? ", nor any of the others" : ""));
  }
}

/// Adds the images of `catalog.classes`.
void add_classes(ImageTree& tree, IndexBuilder& index, Catalog& catalog) {
  std::int32_t label = 0;
  for (const std::string& name : catalog.classes) {
    const bool exists = std::ranges::binary_search(tree.top_folders(), name);
    const auto groups = exists ? tree.images_below(name) : std::vector<ImageGroup>();
    for (const ImageGroup& group : groups) {
      index.begin_group(group.folder + "/");
      for (const std::string& image : group.names) index.add(image, label);
    }
    if (groups.empty()) {
      catalog.notes.push_back(fmt::format("the class folder {}{} {}; it keeps the label {}",
                                             catalog.root, name,
                                             exists ? "has no images" : "is missing", label));
    }
    ++label;
  }
}

/// Adds the images at the top, as one class with the folder's name.
void add_only_class(const ImageTree& tree, IndexBuilder& index, Catalog& catalog) {
  const auto folder = std::filesystem::absolute(catalog.root).lexically_normal().parent_path();
  catalog.classes = {folder.filename().string()};
  catalog.notes.clear();
  index.begin_group("");
  for (const std::string& image : tree.top_images()) index.add(image, 0);
}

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
    ImageTree tree(catalog.root, [advance = progress.advance()] { advance(0); });
    check_classes(spec_.classes, tree.top_folders(), path);
    catalog.classes = spec_.classes.empty() ? tree.top_folders() : spec_.classes;
    IndexBuilder index;
    add_classes(tree, index, catalog);
    if (index.size() == 0 && spec_.classes.empty()) {
      add_only_class(tree, index, catalog);
    } else if (!tree.top_images().empty()) {
      catalog.notes.push_back(
          fmt::format("images beside the class folders are left out: {}{} is the first of {}",
                      catalog.root, tree.top_images().front(), tree.top_images().size()));
    }
    if (index.size() == 0) {
      throw PipelineError(fmt::format("source.path: {} has no images{} (files ending in {})", path,
                                      spec_.classes.empty() ? "" : " in source.classes",
                                      image_suffixes()));
    }
    std::ranges::copy(tree.warnings(), std::back_inserter(catalog.notes));
    shorten(catalog.notes);
    progress.finish(index.size());
    return index.finish(catalog);
  }

 protected:
  Value open(const Index& index, std::int64_t sample, std::size_t column) override {
    if (column == kLabelColumn) return Value(index.label(sample));
    const auto file = std::make_shared<const StoredFile>(index.location(sample));
    return {file, 0, file->size()};
  }

 private:
  ImageFolder spec_;
};

}  // namespace

std::unique_ptr<Source> open_format(const ImageFolder& spec, const Limits& limits) {
  return std::make_unique<ImageFolderSource>(spec, limits);
}

}  // namespace stoker
