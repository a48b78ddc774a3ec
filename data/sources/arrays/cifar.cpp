// Finds the batches of a split in a CIFAR download.

#include <fmt/core.h>

#include <algorithm>

#include "base/system/faults.hpp"
#include "data/sources/arrays/cifar_batch.hpp"
#include "data/sources/shards/tar.hpp"
#include "data/sources/source_kind.hpp"
#include "data/storage/inflate.hpp"
#include "data/storage/zero_runs.hpp"

namespace stoker {
namespace {

constexpr std::uint64_t kImageSize = 3 * 32 * 32;

using Files = std::vector<CifarFile>;

std::string_view stem_of(std::string_view name) {
  return name.ends_with(".bin") ? name.substr(0, name.size() - 4) : name;
}

bool is_batch(std::string_view name, Cifar::Split split) {
  const std::string_view stem = stem_of(name);
  if (split == Cifar::Split::test) return stem == "test_batch" || stem == "test";
  return stem == "train" || (stem.size() == 12 && stem.starts_with("data_batch_"));
}

bool names_classes(std::string_view name, Cifar::Labels labels) {
  return name == "batches.meta.txt" || name == "batches.meta" || name == "meta" ||
         name == fmt::format("{}_label_names.txt", name_of(labels));
}

/// Runs `work`, and puts the file's name before what it throws.
template <class Work>
auto within(const std::string& name, Work work) {
  try {
    return work();
  } catch (const BadData& fault) {
    throw BadData(fmt::format("{}: {}", name, fault.what()));
  } catch (const IoFault&) {
    rethrow_naming(name);
  }
}

class CifarSource final : public RowSource {
 public:
  CifarSource(Cifar spec, const Limits& limits)
      : RowSource(spec.path, spec, limits), spec_(std::move(spec)) {}

 protected:
  Rows find_rows(Progress& progress, Omissions& omissions) override {
    const Advance advance = progress.advance();
    Rows rows;
    rows.catalog.schema = {{"image", Column::Kind::tensor, DType::uint8, Shape::of({32, 32, 3})},
                           {"label", Column::Kind::tensor, DType::int64}};
    rows.blocks.resize(2);
    blaming("path", spec_.path, [&] {
      Files files = kind_of(spec_.path) == FolderEntry::Kind::folder
                        ? in_folder(spec_.path, advance)
                        : in_file(spec_.path, advance, omissions);
      std::ranges::sort(files, {}, &CifarFile::name);
      for (const CifarFile& file : files) within(file.name, [&] { add(file, rows, advance); });
      check(files, rows, omissions);
    });
    std::vector<StoredRows> images;
    for (const RowBlock& block : rows.blocks[0]) {
      // In a binary batch, a row begins with its labels.
      images.push_back(
          {block.file, block.offset - (block.stride - kImageSize), block.rows, block.stride});
    }
    look_for_zero_runs("path", images, RowKind::array, advance, omissions);
    return rows;
  }

 private:
  [[nodiscard]] bool is_wanted(std::string_view name) const {
    return is_batch(name, spec_.split) || names_classes(name, spec_.labels);
  }

  /// The folder of the batches; or, as with torchvision's `root`, the one that holds that folder.
  [[nodiscard]] Files in_folder(const std::string& path, const Advance& advance,
                                bool top = true) const {
    Files files;
    std::vector<std::string> downloads;
    for (const FolderEntry& entry : list_folder(path, [&] { advance(0); }).entries) {
      const std::string whole = path + "/" + entry.name;
      if (entry.kind == FolderEntry::Kind::folder) {
        if (top && entry.name.starts_with("cifar-")) downloads.push_back(entry.name);
      } else if (is_wanted(entry.name)) {
        const DataFile file = within(entry.name, [&] { return examine(whole); });
        files.push_back({entry.name, file, 0, file.size});
      }
    }
    if (!files.empty() || downloads.empty()) return files;
    if (downloads.size() == 1) return in_folder(path + "/" + downloads[0], advance, false);
    throw BadData(
        fmt::format("it holds both {} and {}; name one of them", downloads[0], downloads[1]));
  }

  /// The archive, or a single batch of the split.
  [[nodiscard]] Files in_file(const std::filesystem::path& path, const Advance& advance,
                              Omissions& omissions) const {
    const DataFile given = examine(path);
    const std::string own_name = path.filename();
    if (is_batch(own_name, Cifar::Split::train) || is_batch(own_name, Cifar::Split::test)) {
      return is_wanted(own_name) ? Files{{own_name, given, 0, given.size}} : Files();
    }
    const DataFile archive = inflated_if_gzip(given, limits(), advance, require_tar_start);
    ByteReader reader(archive, advance);
    TarWalk walk(reader);
    Files files;
    while (const TarMember* const member = walk.next()) {
      const std::string name = member->name.substr(member->name.rfind('/') + 1);
      if (member->kind != TarMember::Kind::file || !is_wanted(name)) continue;
      files.push_back({name, archive, member->offset, member->size});
    }
    if (!walk.trailing().empty()) {
      omissions.note(omission::kTrailing, fmt::format("{}: {}", given.path, walk.trailing()));
    }
    return files;
  }

  void add(const CifarFile& file, Rows& rows, const Advance& advance) const {
    if (!is_batch(file.name, spec_.split)) {
      rows.catalog.classes = read_class_names(file, spec_.labels, advance);
      return;
    }
    const bool hundred = file.name.find("batch") == std::string::npos;
    CifarBatch batch = file.name.ends_with(".bin")
                           ? read_binary_batch(file, hundred, spec_.labels, advance)
                           : read_pickled_batch(file, spec_.labels, advance);
    if (file.offset > 0) batch.images.part = fmt::format("/{}{}", file.name, batch.images.part);
    rows.blocks[0].push_back(std::move(batch.images));
    rows.labels.insert(rows.labels.end(), batch.labels.begin(), batch.labels.end());
  }

  void check(const Files& files, const Rows& rows, Omissions& omissions) const {
    std::vector<std::string_view> batches;
    for (const CifarFile& file : files) {
      if (is_batch(file.name, spec_.split)) batches.emplace_back(file.name);
    }
    if (batches.empty()) {
      throw BadData(fmt::format(
          "it has no batch of the split \"{}\" ({}, with or without .bin)", name_of(spec_.split),
          spec_.split == Cifar::Split::train ? "data_batch_1 or train" : "test_batch or test"));
    }
    const bool numbered = batches.front().starts_with("data_batch_");
    for (std::size_t i = 1; i < batches.size(); ++i) {
      if (batches[i].size() == batches[0].size() && numbered && batches[i] != batches[i - 1])
        continue;
      throw BadData(
          fmt::format("it mixes downloads: it has {} and {}", batches[i - 1], batches[i]));
    }
    if (numbered && batches.size() < 5 && spec_.path.filename() != batches.front()) {
      omissions.note(omission::kMissing,
                     fmt::format("{} has only {} of CIFAR-10's 5 training batches",
                                 spec_.path.string(), batches.size()),
                     5 - batches.size());
    }
    const std::int32_t last = std::ranges::max(rows.labels);
    if (!rows.catalog.classes.empty() && last >= std::ssize(rows.catalog.classes)) {
      throw BadData(fmt::format("it has the label {}, and names for only {} classes", last,
                                rows.catalog.classes.size()));
    }
  }

  Cifar spec_;
};

}  // namespace

const SourceKind<Cifar> kinds::kCifar{
    .summary = "CIFAR-10 or CIFAR-100, as downloaded.",
    .open = open_as<CifarSource>,
};

}  // namespace stoker
