#include "datasets/cache.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <optional>
#include <thread>

#include "core/faults.hpp"
#include "core/log.hpp"
#include "core/packing.hpp"
#include "core/random.hpp"
#include "datasets/cache_folder.hpp"

namespace stoker {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kChunk = std::size_t{4} << 20;

struct Trailer {
  static constexpr std::uint64_t kMagic = 0x3172656b6f7473;  // "stoker1"

  std::uint64_t magic = kMagic;
  std::uint64_t size = 0;
  std::uint64_t host = 0;
  std::uint64_t checksum = 0;
};

/// Nothing if the entry is not whole.
std::optional<Trailer> trailer_of(const StoredFile& entry) {
  Trailer trailer;
  if (entry.size() < sizeof trailer) return std::nullopt;
  const std::uint64_t size = entry.size() - sizeof trailer;
  entry.read(size, {reinterpret_cast<std::uint8_t*>(&trailer), sizeof trailer});
  if (trailer.magic != Trailer::kMagic || trailer.size != size) return std::nullopt;
  return trailer;
}

/// File times move in ticks, so a second change within one would leave the same stamp.
void wait_for_next_tick(const FileStamp& stamp, const Advance& advance) {
  const auto tick = stamp.changed % 1'000'000'000 == 0 ? 2000ms : 15ms;
  const auto changed = std::chrono::nanoseconds(stamp.changed);
  for (;;) {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    if (changed < now - tick || changed > now + tick) return;
    advance(0);
    std::this_thread::sleep_for(5ms);
  }
}

/// One thing that is made from one version of a file.
class Entry {
 public:
  /// Takes an entry that looks whole, or says that it is damaged.
  using Take = std::function<bool(const StoredFile&, const Trailer&)>;
  /// Fills a draft, and returns its checksum.
  using Fill = std::function<std::uint64_t(CacheDraft&, const Advance&)>;

  Entry(const DataFile& file, std::string_view kind)
      : file_(file), prefix_(std::string(kind) + ".") {
    const std::string real = real_path(file.path);
    folder_ =
        fmt::format("{}-{:016x}", real.substr(real.rfind('/') + 1, 100), Hash().add(real).value());
    const auto [size, modified, changed] = file.stamp;
    const Hash version = Hash()
                             .add(size)
                             .add(static_cast<std::uint64_t>(modified))
                             .add(static_cast<std::uint64_t>(changed));
    name_ = fmt::format("{}{:016x}", prefix_, version.value());
  }

  /// Ends in a `take` that succeeded or in a `fill` that was published, and returns the entry's
  /// path. Throws CacheFault if no folder can be written.
  std::string find_or_make(const Advance& advance, const Take& take, const Fill& fill) const {
    const std::vector<std::string> roots = cache_roots();
    for (const std::string& root : roots) {
      if (is_trusted(root) && find(root, take)) return folder_in(root) + name_;
    }
    std::string faults;
    for (const std::string& root : roots) {
      try {
        CacheTurn turn(root, folder_, advance);
        if (!find(root, take)) {
          make(root, fill, [&](std::uint64_t bytes) {
            turn.keep();
            advance(bytes);
          });
        }
        return folder_in(root) + name_;
      } catch (const CacheFault& fault) {
        if (is_trusted(root) && find(root, take)) return folder_in(root) + name_;
        faults += fmt::format("{}{}", faults.empty() ? "" : "; ", fault.what());
      }
    }
    throw CacheFault(fmt::format(
        "the cache cannot be written ({}); set XDG_CACHE_HOME to a folder with room", faults));
  }

 private:
  [[nodiscard]] std::string folder_in(const std::string& root) const {
    return root + "/" + folder_ + "/";
  }

  [[nodiscard]] bool find(const std::string& root, const Take& take) const {
    try {
      const StoredFile entry(folder_in(root) + name_);
      const auto trailer = trailer_of(entry);
      return trailer && take(entry, *trailer);
    } catch (const IoFault&) {
      return false;
    }
  }

  void make(const std::string& root, const Fill& fill, const Advance& advance) const {
    remove_earlier(folder_in(root));
    CacheDraft draft(folder_in(root));
    wait_for_next_tick(file_.stamp, advance);
    Trailer trailer{.host = this_host(), .checksum = fill(draft, advance)};
    trailer.size = draft.size();
    const FileStamp now = StoredFile(file_.path).stamp();
    if (now.size != file_.stamp.size || now.modified != file_.stamp.modified) {
      throw IoFault("the file changed while it was indexed (wait until it is written)");
    }
    draft.write(bytes_of(std::span(&trailer, 1)));
    draft.publish(folder_in(root) + name_);
  }

  /// Only this machine's: another may have a file of its own under the same path.
  void remove_earlier(const std::string& folder) const {
    try {
      for (const FolderEntry& entry : list_folder(folder, [] {}).entries) {
        if (!entry.name.starts_with(prefix_) || entry.name == name_) continue;
        const auto trailer = trailer_of(StoredFile(folder + entry.name));
        if (!trailer || trailer->host == this_host()) ::unlink((folder + entry.name).c_str());
      }
    } catch (const IoFault&) {  // NOLINT(bugprone-empty-catch): they only take room
    }
  }

  const DataFile& file_;
  std::string prefix_;
  std::string folder_;
  std::string name_;
};

/// Gives `each` the bytes in pieces, with a sign of life after each, and returns their checksum.
std::uint64_t in_chunks(MutableBytes bytes, const Advance& advance,
                        const std::function<void(std::size_t, MutableBytes)>& each) {
  uLong checksum = 0;
  for (std::size_t at = 0; at < bytes.size(); at += kChunk) {
    const MutableBytes chunk = bytes.subspan(at, std::min(kChunk, bytes.size() - at));
    each(at, chunk);
    checksum = ::crc32_z(checksum, chunk.data(), chunk.size());
    advance(0);
  }
  return checksum;
}

}  // namespace

DataFile cached_file(const DataFile& file, std::string_view kind, const Advance& advance,
                     const std::function<void(const Sink&, const Advance&)>& make) {
  DataFile result = file;
  const auto take = [&](const StoredFile& /*entry*/, const Trailer& trailer) {
    result.size = trailer.size;
    return true;
  };
  // Too large to be checked at each use, so it is on the disk before its trailer is written.
  const auto fill = [&](CacheDraft& draft, const Advance& working) {
    const Sink sink = [&](Bytes bytes) {
      draft.write(bytes);
      working(0);
    };
    make(sink, working);
    draft.flush_to_disk();
    result.size = draft.size();
    return 0U;
  };
  try {
    result.copy = Entry(file, kind).find_or_make(advance, take, fill);
  } catch (const CacheFault& fault) {
    throw IoFault(fmt::format("it must be unpacked once, and {}", fault.what()));
  }
  return result;
}

std::vector<std::uint8_t> cached_bytes(
    const DataFile& file, std::string_view kind, const Advance& advance,
    const std::function<std::vector<std::uint8_t>(const Advance&)>& make) {
  std::optional<std::vector<std::uint8_t>> result;
  const auto take = [&](const StoredFile& entry, const Trailer& trailer) {
    std::vector<std::uint8_t> bytes(trailer.size);
    const auto read = [&](std::size_t at, MutableBytes chunk) { entry.read(at, chunk); };
    if (in_chunks(bytes, advance, read) != trailer.checksum) return false;
    result = std::move(bytes);
    return true;
  };
  const auto fill = [&](CacheDraft& draft, const Advance& working) {
    if (!result) result = make(working);
    return in_chunks(*result, working, [&](std::size_t, Bytes chunk) { draft.write(chunk); });
  };
  try {
    Entry(file, kind).find_or_make(advance, take, fill);
  } catch (const CacheFault& fault) {
    static std::atomic_flag warned;
    if (!warned.test_and_set()) {
      log::warn(fmt::format("the data is indexed anew at every start, since {}", fault.what()));
    }
    if (!result) result = make(advance);
  }
  return std::move(*result);
}

}  // namespace stoker
