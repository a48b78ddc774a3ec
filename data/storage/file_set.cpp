#include "data/storage/file_set.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>

#include "base/system/faults.hpp"

namespace stoker {
namespace {

constexpr std::size_t kRecords = 0;
constexpr std::size_t kPaths = 1;

struct Record {
  FileStamp stamp;
  std::uint64_t excerpt;
  std::uint64_t path_begin;
  std::uint64_t path_size;
  std::uint64_t copy_size;
};

DataFile file_in(const Index& index, std::size_t file) {
  const Record& record = index.table<Record>(kRecords)[file];
  const auto paths = text_of(index.table<std::uint8_t>(kPaths)).substr(record.path_begin);
  return {std::string(paths.substr(0, record.path_size)), record.stamp, record.excerpt,
          std::string(paths.substr(record.path_size, record.copy_size))};
}

std::size_t most_open() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<std::size_t>(limit.rlim_cur / 4, 1, 256);
}

}  // namespace

void FileSet::store(const std::vector<DataFile>& files, IndexBuilder& index) {
  std::vector<Record> records;
  std::string paths;
  for (const DataFile& file : files) {
    records.push_back({file.stamp, file.excerpt, paths.size(), file.path.size(), file.copy.size()});
    paths += file.path + file.copy;
    index.versions().add(file.stamp.size).add(to_size(file.stamp.modified)).add(file.excerpt);
    if (file.stamp.tag != 0) index.versions().add(file.stamp.tag);
  }
  index.set_table(kRecords, std::move(records));
  index.set_table(kPaths, std::move(paths));
}

const std::shared_ptr<const StoredFile>& FileSet::open(const Index& index, std::size_t file) {
  if (slots_.empty()) slots_.resize(most_open());
  Slot& slot = slots_[file % slots_.size()];
  if (slot.opened && slot.file == file && !slot.opened->failed()) return slot.opened;

  const DataFile data = file_in(index, file);
  slot = {file, nullptr};
  try {
    slot.opened = data.copy.empty() ? open_data(data) : open_copy(index, file, data);
  } catch (const IoFault&) {
    rethrow_naming(data.path);
  }
  return slot.opened;
}

std::shared_ptr<const StoredFile> FileSet::open_copy(const Index& index, std::size_t file,
                                                     DataFile data) {
  if (!renewed_copies_.empty()) data.copy = renewed_copies_[file];
  try {
    return open_data(data);
  } catch (const IoFault&) {
    renew_copies(index);
  }
  data.copy = renewed_copies_[file];
  return open_data(data);
}

void FileSet::renew_copies(const Index& index) {
  constexpr std::string_view kLost = "its copy in the cache is gone, and cannot be made again";
  std::vector<std::uint8_t> listed;
  try {
    listed = list_again_();
  } catch (const ListingFault& fault) {
    throw IoFault(fmt::format("{}: {}", kLost, fault.what()));
  } catch (const PipelineError& error) {
    throw LastingFault(fmt::format("{}: {}", kLost, error.what()));
  }
  const Index renewed(listed);
  if (renewed.digests().versions != index.digests().versions) {
    throw LastingFault(fmt::format("{}: the data has changed since the loader was made", kLost));
  }
  renewed_copies_.resize(renewed.table<Record>(kRecords).size());
  for (std::size_t file = 0; file < renewed_copies_.size(); ++file) {
    renewed_copies_[file] = file_in(renewed, file).copy;
  }
}

}  // namespace stoker
