#include "workers/wrappers/mixture/open_parts.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <utility>

namespace stoker {
namespace {

/// An index may also take a mapping, of which the kernel allows 65,530 by default.
constexpr std::size_t kMostFilesOfParts = 60'000;

/// What a `FileSet` keeps open at most.
constexpr std::size_t kMostFilesOfSource = 256;

std::size_t files_for_parts() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::min<std::size_t>(limit.rlim_cur / 4 * 3, kMostFilesOfParts);
}

/// A group is a file or a few, and each index may have one of its own.
std::size_t most_files_of(const Index& outermost) {
  std::size_t files = 2;
  const Index* index = &outermost;
  for (; index->has_inner(); index = &index->inner()) ++files;
  return files + std::min(index->groups() * index->catalog().schema.size(), kMostFilesOfSource);
}

}  // namespace

OpenParts::OpenParts(std::size_t parts, std::function<Opened(std::size_t)> open)
    : open_(std::move(open)), slots_(parts), most_files_(files_for_parts()) {}

PartReader& OpenParts::at(std::size_t part) {
  Slot& slot = slots_[part];
  if (slot.reader) return *slot.reader;
  auto [reader, may_close] = open_(part);
  if (may_close) {
    slot.files = most_files_of(reader->index());
    make_room(slot.files);
    files_ += slot.files;
    closable_.push_back(part);
  }
  slot.reader = std::move(reader);
  return *slot.reader;
}

// The newest go first. The parts come round in turn, so the oldest would be needed soonest.
void OpenParts::make_room(std::size_t files) {
  for (std::size_t at = closable_.size(); at-- > 0 && files_ + files > most_files_;) {
    const std::size_t part = closable_[at];
    if (part == in_use_) continue;
    files_ -= std::exchange(slots_[part], {}).files;
    closable_.erase(closable_.begin() + static_cast<std::ptrdiff_t>(at));
  }
}

void allow_most_open_files() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace stoker
