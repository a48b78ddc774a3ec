#include "data/storage/cache/cache.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <optional>
#include <thread>

#include "base/math/random.hpp"
#include "base/system/faults.hpp"
#include "base/system/log.hpp"
#include "data/storage/cache/cache_file.hpp"
#include "data/storage/cache/cache_files.hpp"
#include "data/storage/cache/memory_copy.hpp"
#include "data/storage/checksum.hpp"

namespace stoker {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kChunk = std::size_t{4} << 20;

std::string folder_name_for(const std::string& path) {
  const std::string real = real_path(path);
  return fmt::format("{}-{:016x}", real.substr(real.rfind('/') + 1, 100), Hash().add(real).value());
}

bool is_of_another_host(const std::string& entry) {
  try {
    return CacheFile(entry).host() != this_host();
  } catch (const IoFault&) {
    return false;
  }
}

/// One entry of the cache: something of one `kind`, made from one version of a file.
class Entry {
 public:
  /// Reads an existing entry. It throws IoFault if the entry is damaged.
  using Read = std::function<void(const CacheFile&)>;
  using Fill = std::function<void(const Sink&, const Advance&)>;

  /// A `copy` is read throughout a run, and any other entry only at its start.
  enum class Role : std::uint8_t { copy, listing };

  Entry(const DataFile& file, std::string_view kind, Role role)
      : file_(file),
        role_(role),
        prefix_(std::string(kind) + "."),
        folder_(folder_name_for(file.path)),
        name_(fmt::format("{}{:016x}", prefix_, hash_of(file.stamp))) {}

  /// Calls `read` on the entry if it exists, and otherwise makes it with `fill`. Returns the
  /// entry's path. Throws CacheFault if no cache folder can be written.
  std::string find_or_make(const Advance& advance, const Read& read, const Fill& fill) const {
    const std::vector<std::string> roots = cache_roots();
    for (const std::string& root : roots) {
      if (is_trusted(root) && find(root, read)) return folder_in(root) + name_;
    }
    std::string faults;
    for (const std::string& root : roots) {
      try {
        CacheLock lock(root, folder_, advance);
        if (!find(root, read)) {
          make(root, fill, [&](std::uint64_t bytes) {
            lock.heartbeat();
            advance(bytes);
          });
        }
        return folder_in(root) + name_;
      } catch (const CacheFault& fault) {
        if (is_trusted(root) && find(root, read)) return folder_in(root) + name_;
        faults += fmt::format("{}{}", faults.empty() ? "" : "; ", fault.what());
      }
    }
    throw CacheFault(fmt::format(
        "the cache cannot be written ({}); set STOKER_CACHE_DIR to a folder with room", faults));
  }

  /// The same, for when that has failed.
  std::string find_or_make_in_memory(const Advance& advance, const Read& read,
                                     const Fill& fill) const {
    std::string path =
        copy_in_memory(file_, prefix_, [&](CacheDraft& draft) { write(draft, fill, advance); });
    read(CacheFile(path));
    return path;
  }

 private:
  [[nodiscard]] std::string folder_in(const std::string& root) const {
    return root + "/" + folder_ + "/";
  }

  [[nodiscard]] bool find(const std::string& root, const Read& read) const {
    const std::string path = folder_in(root) + name_;
    try {
      const CacheFile entry(path);
      read(entry);
      if (role_ == Role::copy) pin_entry(path);
      note_use(path, role_ == Role::listing);
      return true;
    } catch (const IoFault&) {
      return false;
    }
  }

  void make(const std::string& root, const Fill& fill, const Advance& advance) const {
    remove_earlier(folder_in(root));
    CacheDraft draft(folder_in(root));
    write(draft, fill, advance);
    const std::string path = folder_in(root) + name_;
    if (role_ == Role::copy) pin_entry(path);
    draft.publish(path);
    note_use(path, role_ == Role::listing);
  }

  void write(CacheDraft& draft, const Fill& fill, const Advance& advance) const {
    wait_for_next_tick(file_.stamp, advance);
    CacheFileWriter writer(draft);
    const Sink sink = [&](Bytes bytes) {
      writer.write(bytes);
      advance(0);
    };
    fill(sink, advance);
    // Each read of an object has checked its version already.
    if (!is_url(file_.path) && !LocalFile(file_.path).stamp().has_same_data(file_.stamp)) {
      throw LastingFault("the file changed while it was indexed (wait until it is written)");
    }
    writer.finish();
  }

  /// Removes the entries that this machine made for older versions of the file. Another machine
  /// that shares the cache may have a different file at the same path.
  void remove_earlier(const std::string& folder) const {
    try {
      for (const FolderEntry& entry : list_folder(folder, [] {}).entries) {
        if (!entry.name.starts_with(prefix_) || entry.name == name_) continue;
        if (!is_of_another_host(folder + entry.name)) ::unlink((folder + entry.name).c_str());
      }
    } catch (const IoFault&) {  // NOLINT(bugprone-empty-catch): they only take room
    }
  }

  const DataFile& file_;
  Role role_;
  std::string prefix_;
  std::string folder_;
  std::string name_;
};

/// Gives `each` the bytes in pieces, with their offsets.
void in_chunks(MutableBytes bytes, const std::function<void(std::size_t, MutableBytes)>& each) {
  for (std::size_t at = 0; at < bytes.size(); at += kChunk) {
    each(at, bytes.subspan(at, std::min(kChunk, bytes.size() - at)));
  }
}

}  // namespace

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

DataFile cached_file(const DataFile& file, std::string_view kind, const Advance& advance,
                     const std::function<void(const Sink&, const Advance&)>& make) {
  DataFile result = file;
  const auto read = [&](const CacheFile& entry) { result.size = entry.content_size(); };
  const auto fill = [&](const Sink& sink, const Advance& working) {
    result.size = 0;
    const Sink counting = [&](Bytes bytes) {
      sink(bytes);
      result.size += bytes.size();
    };
    make(counting, working);
  };
  const Entry entry(file, kind, Entry::Role::copy);
  try {
    result.copy = entry.find_or_make(advance, read, fill);
  } catch (const CacheFault& fault) {
    try {
      result.copy = entry.find_or_make_in_memory(advance, read, fill);
    } catch (const CacheFault& second) {
      throw NoRoomForCopy(fmt::format("its unpacked copy {}, and {}", second.what(), fault.what()));
    }
    static std::atomic_flag warned;
    if (!warned.test_and_set()) {
      log::warn(
          fmt::format("the data is unpacked into memory at every start, since {}", fault.what()));
    }
  }
  return result;
}

Spill<std::uint8_t> cached_spill(const DataFile& file, std::string_view kind,
                                 const Advance& advance,
                                 const std::function<Spill<std::uint8_t>(const Advance&)>& make) {
  std::optional<Spill<std::uint8_t>> result;
  const auto read = [&](const CacheFile& entry) {
    Spill<std::uint8_t> bytes;
    bytes.resize(entry.content_size());
    in_chunks(bytes, [&](std::size_t at, MutableBytes chunk) {
      entry.read(at, chunk);
      advance(0);
    });
    result = std::move(bytes);
  };
  const auto fill = [&](const Sink& sink, const Advance& working) {
    if (!result) result = make(working);
    in_chunks(*result, [&](std::size_t /*at*/, Bytes chunk) { sink(chunk); });
  };
  try {
    Entry(file, kind, Entry::Role::listing).find_or_make(advance, read, fill);
  } catch (const CacheFault& fault) {
    static std::atomic_flag warned;
    if (!warned.test_and_set()) {
      log::warn(fmt::format("the data is indexed anew at every start, since {}", fault.what()));
    }
    if (!result) result = make(advance);
  }
  return std::move(*result);
}

std::vector<std::uint8_t> cached_bytes(
    const DataFile& file, std::string_view kind, const Advance& advance,
    const std::function<std::vector<std::uint8_t>(const Advance&)>& make) {
  const Spill<std::uint8_t> bytes = cached_spill(file, kind, advance, [&](const Advance& working) {
    return Spill<std::uint8_t>(make(working));
  });
  return {bytes.begin(), bytes.end()};
}

void forget_cached(const std::string& path) {
  try {
    for (const std::string& root : cache_roots()) {
      std::error_code ignored;
      if (is_trusted(root))
        std::filesystem::remove_all(root + "/" + folder_name_for(path), ignored);
    }
  } catch (const IoFault&) {  // NOLINT(bugprone-empty-catch): there is no such file
  }
}

}  // namespace stoker
