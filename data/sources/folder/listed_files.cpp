// A list of files that a program has made. Nothing is refused or left out, and no listed file is
// touched until its sample is read, so a list of millions opens in a moment.

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "data/codecs/container.hpp"
#include "data/sources/source_kind.hpp"
#include "data/storage/storage.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

constexpr std::size_t kListedLabelColumn = 1;
constexpr std::size_t kListedLabelTable = 0;
constexpr std::size_t kNamesBetweenBeats = 1 << 16;

Bytes read_list(std::string_view key, const std::filesystem::path& path, Buffer& buffer) {
  try {
    const auto file = open_file(path.string());
    const MutableBytes bytes = buffer.take(file->size());
    file->read(0, bytes);
    return bytes;
  } catch (const IoFault& fault) {
    throw PipelineError(fmt::format("source.{}: {}: {}", key, path.string(), fault.what()));
  }
}

std::vector<std::string_view> split_at_zeros(std::string_view text) {
  std::vector<std::string_view> names;
  while (!text.empty()) {
    names.push_back(text.substr(0, text.find('\0')));
    text.remove_prefix(std::min(names.back().size() + 1, text.size()));
  }
  return names;
}

/// The longest folder, with its slash, that all the names start with.
std::string_view folder_of_all(const std::vector<std::string_view>& names) {
  std::string_view folder = names.front().substr(0, names.front().rfind('/') + 1);
  for (const std::string_view name : names) {
    while (!name.starts_with(folder)) {
      folder.remove_suffix(1);
      folder = folder.substr(0, folder.rfind('/') + 1);
    }
  }
  return folder;
}

class FileListSource final : public Source {
 public:
  FileListSource(FileList spec, const Limits& limits) : Source(limits), spec_(std::move(spec)) {}

  std::vector<std::uint8_t> list(const std::function<void()>& alive) override {
    Buffer text;
    const auto names = split_at_zeros(text_of(read_list("path", spec_.path, text)));
    if (names.empty()) {
      throw PipelineError(fmt::format("source.path: {} names no files", spec_.path.string()));
    }
    Catalog catalog;
    catalog.schema = {{.name = "file"}};
    IndexBuilder index;
    catalog.root = add_names(names, index, alive);
    if (spec_.labels) {
      catalog.schema.push_back(
          {.name = "label", .kind = Column::Kind::tensor, .dtype = DType::int64});
      add_labels(*spec_.labels, index);
    }
    return share(index, catalog, alive);
  }

  std::vector<Value> stored_values(const Index& /*index*/, std::int64_t /*sample*/) override {
    return {};
  }

 protected:
  Value open(const Index& index, std::int64_t sample, std::size_t column) override {
    if (column == kListedLabelColumn) {
      return Value(index.items<std::int64_t>(kListedLabelTable)[to_size(sample)]);
    }
    try {
      const auto file = open_file(index.location(sample));
      require_within_limit(file->size());
      const MutableBytes bytes = file_.take(file->size());
      file->read(0, bytes);
      return Value(Bytes(bytes), is_url(file->path()) ? file->written(0) : 0);
    } catch (const MissingFile& fault) {
      throw BadData(fault.what());
    } catch (const LastingFault& fault) {
      // A server that denies a request, or an object that has changed, is no fault of one sample.
      if (is_url(index.location(sample))) throw;
      throw BadData(fault.what());
    }
  }

  void hint(const Index& index, std::int64_t sample, std::size_t column) override {
    if (column == kListedLabelColumn) return;
    prefetch_file(index.location(sample));
  }

 private:
  /// Returns what goes before each name in the index to make its path.
  std::string add_names(const std::vector<std::string_view>& names, IndexBuilder& index,
                        const std::function<void()>& alive) const {
    const auto is_absolute = [](std::string_view name) {
      return name.starts_with('/') || is_url(name);
    };
    const std::string root = (spec_.root.value_or(spec_.path.parent_path()) / "").string();
    const auto absolute = to_size(std::ranges::count_if(names, is_absolute));
    const bool is_mixed = absolute > 0 && absolute < names.size();
    const std::string_view shared = folder_of_all(names);
    index.begin_group("");
    for (const std::string_view name : names) {
      if (index.size() % kNamesBetweenBeats == 0) alive();
      if (is_url(name) && without_secrets(name) != name) {
        throw PipelineError(fmt::format(
            "source.path: the URL {} has a password or a query, which would become part of the "
            "sample's name (list it in a manifest, or give those with source.root)",
            without_secrets(name)));
      }
      if (is_mixed && !is_absolute(name)) {
        index.add(root + std::string(name), Index::kNoLabel);
      } else {
        index.add(name.substr(shared.size()), Index::kNoLabel);
      }
    }
    return (absolute == 0 ? root : "") + std::string(shared);
  }

  static void add_labels(const std::filesystem::path& path, IndexBuilder& index) {
    Buffer buffer;
    const Bytes bytes = read_list("labels", path, buffer);
    std::vector<std::int64_t> labels(index.size());
    if (bytes.size() != labels.size() * sizeof(std::int64_t)) {
      throw PipelineError(
          fmt::format("source.labels: {} has {} bytes; expected 8 for each of {} files",
                      path.string(), bytes.size(), labels.size()));
    }
    std::memcpy(labels.data(), bytes.data(), bytes.size());
    for (const std::int64_t label : labels)
      index.fingerprint().add(static_cast<std::uint64_t>(label));
    index.set_table(kListedLabelTable, std::move(labels));
  }

  FileList spec_;
  Buffer file_;
};

}  // namespace

const SourceKind<FileList> kinds::kFileList{
    .summary = "Files and labels that a program has listed.",
    .open = open_as<FileListSource>,
};

}  // namespace stoker
