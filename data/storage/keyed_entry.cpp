#include "data/storage/keyed_entry.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/system/faults.hpp"
#include "base/system/log.hpp"
#include "data/storage/cache/cache_file.hpp"
#include "data/storage/cache/cache_files.hpp"

namespace stoker {
namespace {

constexpr std::size_t kKeyedPiece = std::size_t{4} << 20;

}  // namespace

KeyedEntry::KeyedEntry(std::string_view kind, std::uint64_t key)
    : folder_(fmt::format("{}-{:016x}", kind, key)), name_(fmt::format("{}.{:016x}", kind, key)) {}

std::string KeyedEntry::path_in(const std::string& root) const {
  return fmt::format("{}/{}/{}", root, folder_, name_);
}

bool KeyedEntry::read(std::size_t size, const Room& room, const Advance& advance) const {
  for (const std::string& root : cache_roots()) {
    if (!is_trusted(root)) continue;
    try {
      const CacheFile entry(path_in(root));
      if (entry.content_size() != size) continue;
      for (std::size_t at = 0; at < size; at += kKeyedPiece) {
        entry.read(at, room(at, std::min(kKeyedPiece, size - at)));
        advance(0);
      }
      note_use(path_in(root), /*costly=*/true);
      return true;
    } catch (const IoFault&) {  // NOLINT(bugprone-empty-catch): the next root may have it
    }
  }
  return false;
}

std::string KeyedEntry::write(Bytes content, const Advance& advance) const {
  std::string problem;
  for (const std::string& root : cache_roots()) {
    try {
      CacheLock lock(root, folder_, advance);
      CacheDraft draft(fmt::format("{}/{}/", root, folder_));
      CacheFileWriter writer(draft);
      for (std::size_t at = 0; at < content.size(); at += kKeyedPiece) {
        writer.write(content.subspan(at, std::min(kKeyedPiece, content.size() - at)));
        lock.heartbeat();
        advance(0);
      }
      writer.finish();
      draft.publish(path_in(root));
      note_use(path_in(root), /*costly=*/true);
      return {};
    } catch (const CacheFault& fault) {
      problem = fault.what();
      log::debug(problem);
    }
  }
  return problem;
}

void KeyedEntry::remove() const {
  for (const std::string& root : cache_roots()) {
    if (is_trusted(root)) ::unlink(path_in(root).c_str());
  }
}

}  // namespace stoker
