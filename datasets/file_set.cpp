#include "datasets/file_set.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>

#include "core/faults.hpp"

namespace stoker {
namespace {

constexpr std::size_t kRecords = 0;
constexpr std::size_t kPaths = 1;

struct Record {
  FileStamp stamp;
  std::uint64_t path_begin;
  std::uint64_t path_size;
  std::uint64_t copy_size;
};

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
    records.push_back({file.stamp, paths.size(), file.path.size(), file.copy.size()});
    paths += file.path + file.copy;
  }
  index.set_table(kRecords, std::move(records));
  index.set_table(kPaths, std::move(paths));
}

const std::shared_ptr<const StoredFile>& FileSet::open(const Index& index, std::size_t file) {
  if (slots_.empty()) slots_.resize(most_open());
  Slot& slot = slots_[file % slots_.size()];
  if (slot.opened && slot.file == file && !slot.opened->failed()) return slot.opened;

  const Record& record = index.table<Record>(kRecords)[file];
  const auto paths = text_of(index.table<std::uint8_t>(kPaths)).substr(record.path_begin);
  const DataFile data{std::string(paths.substr(0, record.path_size)), record.stamp,
                      std::string(paths.substr(record.path_size, record.copy_size))};
  slot = {file, nullptr};
  try {
    slot.opened = open_data(data);
  } catch (const IoFault& fault) {
    throw IoFault(fmt::format("{}: {}", data.copy.empty() ? data.path : data.copy, fault.what()));
  }
  return slot.opened;
}

}  // namespace stoker
