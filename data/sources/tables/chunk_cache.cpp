#include "data/sources/tables/chunk_cache.hpp"

#include <fmt/core.h>

#include "base/math/random.hpp"
#include "base/system/faults.hpp"
#include "data/storage/cache/cache_files.hpp"

namespace stoker {

// A folder has one lock. So a file's chunks are spread over several, and workers can decode them
// at the same time.
CachedChunk::CachedChunk(const StoredFile& file, const ChunkPlace& place) {
  constexpr std::size_t kFolders = 16;
  const std::string real = real_path(file.path());
  const FileStamp& stamp = file.stamp();
  const Hash version = Hash()
                           .add(stamp.size)
                           .add(to_size(stamp.modified))
                           .add(to_size(stamp.changed))
                           .add(stamp.tag);
  folder_ = fmt::format("{}-{:016x}", real.substr(real.rfind('/') + 1, 100),
                        Hash().add(real).add((place.group + place.leaf) % kFolders).value());
  name_ = fmt::format("chunk1-{}-{}.{:016x}", place.leaf, place.group, version.value());
}

std::shared_ptr<const CacheFile> CachedChunk::find_in(const std::string& root) const try {
  if (!is_trusted(root)) return nullptr;
  auto found = std::make_shared<const CacheFile>(fmt::format("{}/{}/{}", root, folder_, name_));
  note_use(found->path());
  return found;
} catch (const IoFault&) {
  return nullptr;
}

std::shared_ptr<const CacheFile> CachedChunk::find() const {
  for (const std::string& root : cache_roots()) {
    if (auto found = find_in(root)) return found;
  }
  return nullptr;
}

std::shared_ptr<const CacheFile> CachedChunk::make(
    const Advance& advance, const std::function<void(const Sink&, const Advance&)>& make) const {
  std::string faults;
  for (const std::string& root : cache_roots()) {
    try {
      CacheLock lock(root, folder_, advance);
      if (auto found = find_in(root)) return found;
      const Advance working = [&](std::uint64_t bytes) {
        lock.heartbeat();
        advance(bytes);
      };
      const std::string folder = fmt::format("{}/{}/", root, folder_);
      CacheDraft draft(folder);
      CacheFileWriter writer(draft);
      make([&](Bytes bytes) { writer.write(bytes); }, working);
      writer.finish();
      draft.publish(folder + name_);
      if (auto made = find_in(root)) return made;
      throw CacheFault(folder + ": an entry was removed as soon as it was written");
    } catch (const CacheFault& fault) {
      faults += fmt::format("{}{}", faults.empty() ? "" : "; ", fault.what());
    }
  }
  throw CacheFault(faults);
}

}  // namespace stoker
