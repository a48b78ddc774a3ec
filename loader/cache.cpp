#include "stoker/cache.hpp"

#include <unistd.h>

#include "data/storage/cache/cache_files.hpp"
#include "data/storage/cache/cache_folder.hpp"
#include "data/storage/cache/cache_room.hpp"

namespace stoker {

std::vector<CacheUsage> cache_usage() {
  std::vector<CacheUsage> usages;
  for (const std::string& root : cache_roots()) {
    const bool is_usable = is_trusted(root);
    if (!is_usable && !usages.empty()) continue;
    CacheUsage& usage = usages.emplace_back(CacheUsage{root});
    std::vector<FileInCache> files;
    if (is_usable) usage.derived_bytes = find_entries(root, files);
    for (std::size_t folder = 0; is_usable && folder < kRangeFolders; ++folder) {
      files.clear();
      usage.download_bytes += find_ranges(root, folder, files);
    }
    std::filesystem::path existing = root;
    while (::access(existing.c_str(), F_OK) != 0 && existing.has_relative_path()) {
      existing = existing.parent_path();
    }
    usage.limit_bytes =
        cache_limit(existing, cache_size_setting(), usage.download_bytes + usage.derived_bytes);
  }
  return usages;
}

std::uint64_t clear_cache() {
  std::uint64_t freed = 0;
  for (const std::string& root : cache_roots()) {
    if (!is_trusted(root)) continue;
    std::vector<FileInCache> files;
    find_entries(root, files);
    const EntryRemover remove(root);
    for (const FileInCache& file : files) freed += remove(file.path) ? file.bytes : 0;
    for (std::size_t folder = 0; folder < kRangeFolders; ++folder) {
      files.clear();
      find_ranges(root, folder, files);
      for (const FileInCache& file : files) freed += remove_range(file.path) ? file.bytes : 0;
      ::rmdir(range_folder(root, folder).c_str());
    }
    forget_usage(root);
  }
  return freed;
}

}  // namespace stoker
