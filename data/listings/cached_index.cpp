#include "data/listings/cached_index.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>

#include "base/system/faults.hpp"
#include "data/storage/cache/cache_files.hpp"
#include "data/storage/cache/cache_folder.hpp"
#include "data/storage/cache/cache_room.hpp"

namespace stoker {

bool read_fully(int descriptor, std::uint64_t offset, MutableBytes out) {
  while (!out.empty()) {
    const ssize_t count = ::pread(descriptor, out.data(), out.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    offset += static_cast<std::uint64_t>(count);
    out = out.subspan(static_cast<std::size_t>(count));
  }
  return true;
}

std::optional<CachedIndex> CachedIndex::open(const std::string& path) {
  Descriptor opened(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!opened) opened = Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!opened || ::fstat(opened.get(), &status) != 0) return std::nullopt;
  ::flock(opened.get(), LOCK_SH | LOCK_NB);
  const auto descriptor = std::make_shared<const Descriptor>(std::move(opened));
  const auto read = [descriptor](std::uint64_t offset, MutableBytes out) {
    if (!read_fully(descriptor->get(), offset, out)) throw BadData("it cannot be read");
  };
  try {
    return CachedIndex{path,
                       descriptor,
                       {status.st_dev, status.st_ino},
                       ListingFile(read, static_cast<std::uint64_t>(status.st_size))};
  } catch (const BadData&) {
    return std::nullopt;
  }
}

IndexSlot::IndexSlot(std::uint64_t subject, std::uint64_t version, FileIdentity damaged)
    : folder_(fmt::format("index-{:016x}", subject)),
      version_(fmt::format(".{:016x}", version)),
      damaged_(damaged) {}

std::string IndexSlot::name_of(Form form) const {
  return (form == Form::whole ? "whole" : "partial") + version_;
}

std::optional<CachedIndex> IndexSlot::find(Form form) const {
  for (const std::string& root : cache_roots()) {
    if (!is_trusted(root)) continue;
    auto found = CachedIndex::open(fmt::format("{}/{}/{}", root, folder_, name_of(form)));
    if (!found || found->identity == damaged_) continue;
    note_use(found->path);
    return found;
  }
  return std::nullopt;
}

void IndexSlot::locked(const Advance& advance,
                       const std::function<void(const Write&, const Advance&)>& work) const {
  std::string faults;
  for (const std::string& root : cache_roots()) {
    const std::string folder = fmt::format("{}/{}/", root, folder_);
    try {
      CacheLock lock(root, folder_, advance);
      const Advance working = [&](std::uint64_t bytes) {
        lock.heartbeat();
        advance(bytes);
      };
      const Write write = [&](Form form, const std::function<void(const Sink&)>& fill) {
        remove_earlier(folder);
        CacheDraft draft(folder);
        fill([&](Bytes bytes) {
          draft.write(bytes);
          working(0);
        });
        draft.publish(folder + name_of(form));
        auto written = CachedIndex::open(folder + name_of(form));
        if (!written) throw CacheFault(folder + ": what is written there does not stay");
        if (form == Form::partial) make_room_for_entry(root, written->file.arrays_size());
        return std::move(*written);
      };
      work(write, working);
      return;
    } catch (const CacheFault& fault) {
      faults += fmt::format("{}{}", faults.empty() ? "" : "; ", fault.what());
    }
  }
  throw CacheFault(fmt::format(
      "the cache cannot be written ({}); set STOKER_CACHE_DIR to a folder with room", faults));
}

void IndexSlot::remove_earlier(const std::string& folder) const {
  std::error_code error;
  for (std::filesystem::directory_iterator at(folder, error), end; !error && at != end;
       at.increment(error)) {
    const std::string stem = at->path().stem();
    if ((stem != "whole" && stem != "partial") || at->path().extension() == version_) continue;
    const Descriptor entry(::open(at->path().c_str(), O_RDWR | O_CLOEXEC));
    if (entry && ::flock(entry.get(), LOCK_EX | LOCK_NB) == 0) ::unlink(at->path().c_str());
  }
}

}  // namespace stoker
