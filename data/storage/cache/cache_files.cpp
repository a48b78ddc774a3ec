#include "data/storage/cache/cache_files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <map>

#include "base/math/random.hpp"
#include "base/system/clock.hpp"
#include "data/storage/file_times.hpp"

namespace stoker {
namespace {

constexpr std::int64_t kWeekNanoseconds = std::int64_t{7} * 24 * 3600 * 1'000'000'000;

std::uint64_t bytes_on_disk(const struct stat& status) {
  return static_cast<std::uint64_t>(status.st_blocks) * 512;
}

/// Calls `each` with the name and status of all that is in a folder. It follows no link.
void for_each_in(const std::string& folder, const auto& each) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(folder.c_str()), ::closedir);
  if (!stream) return;
  while (const dirent* const entry = ::readdir(stream.get())) {
    struct stat status{};
    if (std::string_view(entry->d_name) != ".." &&
        ::fstatat(::dirfd(stream.get()), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
      each(std::string_view(entry->d_name), status);
    }
  }
}

std::uint64_t find_files_in(const std::string& folder, timespec stat::* use,
                            std::vector<FileInCache>& found) {
  std::uint64_t bytes = 0;
  for_each_in(folder, [&](std::string_view name, const struct stat& status) {
    bytes += bytes_on_disk(status);
    if (!S_ISREG(status.st_mode) || name == "lock") return;
    found.push_back(
        {folder + "/" + std::string(name), bytes_on_disk(status), nanoseconds_in(status.*use)});
  });
  return bytes;
}

/// The same for every path to the cache.
std::uint64_t pin_address(const std::filesystem::path& entry) {
  return CacheLocks::address_of(
      Hash().add(entry.parent_path().filename().native()).add(entry.filename().native()).value());
}

/// False only if someone else has a lock on the file.
bool lock_alone(const Descriptor& file) {
  return ::flock(file.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void remove_folder_if_unused(const std::string& folder) {
  const std::string lock = folder + "/lock";
  const Descriptor locked(::open(lock.c_str(), O_RDWR | O_CLOEXEC));
  if (!lock_alone(locked)) return;
  std::error_code error;
  for (std::filesystem::directory_iterator at(folder, error), end; at != end; at.increment(error)) {
    if (at->path().filename() != "lock") return;
  }
  ::unlink(lock.c_str());
  ::rmdir(folder.c_str());
}

}  // namespace

std::uint64_t find_ranges(const std::string& root, std::size_t folder,
                          std::vector<FileInCache>& found) {
  return find_files_in(range_folder(root, folder), &stat::st_mtim, found);
}

// An entry's use is its access time, since its readers take a new modification time for damage.
std::uint64_t find_entries(const std::string& root, std::vector<FileInCache>& found) {
  std::uint64_t bytes = 0;
  for_each_in(root, [&](std::string_view name, const struct stat& status) {
    if (!S_ISDIR(status.st_mode) || name == "." || name == "ranges") return;
    bytes += find_files_in(root + "/" + std::string(name), &stat::st_atim, found);
  });
  return bytes;
}

void note_use(const std::string& entry, bool costly) {
  const std::array times = {timespec_at(nanoseconds_since_1970() + (costly ? kWeekNanoseconds : 0)),
                            timespec{0, UTIME_OMIT}};
  ::utimensat(AT_FDCWD, entry.c_str(), times.data(), 0);
}

void pin_entry(const std::string& entry) {
  static std::mutex mutex;
  static auto& pins = *new std::map<std::string, CacheLocks>;
  const std::filesystem::path path(entry);
  const std::string file = path.parent_path().parent_path() / "pins";
  const std::scoped_lock lock(mutex);
  pins.try_emplace(file, file).first->second.share(pin_address(path));
}

// Readers keep a few files open, and would otherwise keep their room on the disk too.
bool remove_range(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_CLOEXEC));
  if (::unlink(path.c_str()) != 0) return false;
  [[maybe_unused]] const int ignored = ::ftruncate(file.get(), 0);
  return true;
}

EntryRemover::EntryRemover(const std::string& root) : pins_(root + "/pins") {}

bool EntryRemover::operator()(const std::string& path) const {
  const Descriptor file(::open(path.c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC));
  if (!lock_alone(file) || pins_.find({pin_address(path), 1}) || ::unlink(path.c_str()) != 0) {
    return false;
  }
  remove_folder_if_unused(std::filesystem::path(path).parent_path());
  return true;
}

}  // namespace stoker
