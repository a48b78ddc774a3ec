#include "data/storage/cache/cache_file.hpp"

#include <sys/file.h>

#include <algorithm>

#include "base/system/faults.hpp"
#include "base/system/log.hpp"
#include "base/system/traffic.hpp"
#include "base/tensor/packing.hpp"
#include "data/storage/checksum.hpp"

namespace stoker {
namespace {

/// Blocks are small, because the first read of any part of one must read all of it.
constexpr std::uint64_t kCheckedBlock = 16 << 10;

struct Trailer {
  static constexpr std::uint64_t kMagic = 0x3272656b6f7473;  // "stoker2"

  std::uint64_t magic = kMagic;
  std::uint64_t content_size = 0;
  std::uint64_t host = 0;
};

std::uint64_t blocks_in(std::uint64_t bytes) { return (bytes + kCheckedBlock - 1) / kCheckedBlock; }

template <class T>
MutableBytes writable_bytes(std::span<T> items) {
  return {reinterpret_cast<std::uint8_t*>(items.data()), items.size_bytes()};
}

}  // namespace

CacheFile::CacheFile(std::string path) : LocalFile(std::move(path)) {
  ::flock(descriptor(), LOCK_SH | LOCK_NB);  // Spares it from eviction.
  Trailer trailer{.magic = 0};
  if (size() >= sizeof trailer) {
    LocalFile::fetch(size() - sizeof trailer, writable_bytes(std::span(&trailer, 1)));
  }
  content_size_ = std::min(trailer.content_size, size());
  host_ = trailer.host;
  const std::uint64_t blocks = blocks_in(content_size_);
  if (trailer.magic != Trailer::kMagic ||
      size() != content_size_ + (blocks * sizeof(std::uint32_t)) + sizeof trailer) {
    throw IoFault("this entry of the cache is not whole");
  }
  verified_.resize(blocks);
}

void CacheFile::fetch(std::uint64_t offset, MutableBytes out) const {
  if (offset + out.size() > content_size_) discard();
  const std::uint64_t first = offset / kCheckedBlock;
  const std::uint64_t end = blocks_in(offset + out.size());
  std::uint64_t known = first;
  while (known < end && verified_[known]) ++known;
  if (known == end) {
    LocalFile::fetch(offset, out);
    return;
  }

  const std::uint64_t begin = first * kCheckedBlock;
  thread_local Buffer buffer;
  const MutableBytes blocks = buffer.take(std::min(end * kCheckedBlock, content_size_) - begin);
  std::vector<std::uint32_t> checksums(end - first);
  LocalFile::fetch(begin, blocks);
  LocalFile::fetch(content_size_ + (first * sizeof(std::uint32_t)),
                   writable_bytes(std::span(checksums)));
  for (std::size_t i = 0; i < checksums.size(); ++i) {
    const Bytes rest = blocks.subspan(i * kCheckedBlock);
    if (checksum(rest.first(std::min(kCheckedBlock, rest.size()))) != checksums[i]) discard();
    verified_[first + i] = true;
  }
  copy_bytes(blocks.subspan(offset - begin, out.size()), out.data());
}

// Deleting an entry changes its stamp too, but does no harm to those who have it open.
void CacheFile::on_change(const FileStamp& now) const {
  if (!now.has_same_data(stamp())) discard();
}

void CacheFile::discard() const {
  set_failed();
  try {
    // Another process may have replaced it already.
    if (LocalFile(path()).stamp() == stamp_now() && ::unlink(path().c_str()) == 0) {
      count_traffic(&Traffic::cache_repairs);
      log::warn(path() + " was damaged, and is made again");
    }
  } catch (const IoFault&) {  // NOLINT(bugprone-empty-catch): it is gone
  }
  throw IoFault("its copy in the cache is damaged");
}

void CacheFileWriter::write(Bytes content) {
  draft_.write(content);
  while (!content.empty()) {
    const Bytes part = content.first(std::min(content.size(), kCheckedBlock - open_block_.size()));
    open_block_.insert(open_block_.end(), part.begin(), part.end());
    content = content.subspan(part.size());
    if (open_block_.size() < kCheckedBlock) break;
    checksums_.push_back(checksum(open_block_));
    open_block_.clear();
  }
}

void CacheFileWriter::finish() {
  if (!open_block_.empty()) checksums_.push_back(checksum(open_block_));
  const Trailer trailer{.content_size = draft_.size(), .host = this_host()};
  draft_.write(bytes_of(checksums_));
  draft_.write(bytes_of(std::span(&trailer, 1)));
}

}  // namespace stoker
