#include "data/storage/cache/cache_locks.hpp"

#include <fcntl.h>

#include <cerrno>

namespace stoker {
namespace {

struct flock lock_on(ByteRange range, short type) {
  struct flock lock{};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = static_cast<off_t>(range.offset);
  lock.l_len = static_cast<off_t>(range.size);
  return lock;
}

bool set_lock(const Descriptor& file, ByteRange range, short type) {
  struct flock lock = lock_on(range, type);
  return ::fcntl(file.get(), F_OFD_SETLK, &lock) == 0;
}

}  // namespace

CacheLocks::CacheLocks(const std::string& file)
    : holder_(::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)),
      observer_(::open(file.c_str(), O_RDWR | O_CLOEXEC)) {}

std::optional<ByteRange> CacheLocks::find(ByteRange range) const {
  struct flock lock = lock_on(range, F_WRLCK);
  if (::fcntl(observer_.get(), F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) {
    return std::nullopt;
  }
  return ByteRange{static_cast<std::uint64_t>(lock.l_start),
                   static_cast<std::uint64_t>(lock.l_len)};
}

std::optional<CacheLocks::Held> CacheLocks::take(ByteRange range) {
  const std::scoped_lock lock(mutex_);
  if (find(range)) return std::nullopt;
  if (set_lock(holder_, range, F_WRLCK)) return Held(this, Release{range});
  if (errno == EAGAIN || errno == EACCES) return std::nullopt;
  return Held(nullptr, Release{});
}

void CacheLocks::share(std::uint64_t address) { set_lock(holder_, {address, 1}, F_RDLCK); }

void CacheLocks::Release::operator()(CacheLocks* locks) const {
  set_lock(locks->holder_, range, F_UNLCK);
}

}  // namespace stoker
