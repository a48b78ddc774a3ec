#include "shm/private_descriptor.hpp"

#include <pthread.h>

#include <mutex>
#include <vector>

namespace stoker {
namespace {

/// The open descriptors. Its lock is held across a fork, so that the child finds the list whole.
struct Registry {
  std::mutex mutex;
  std::vector<int> open;
};

// Never destroyed, since a loader may outlive static objects.
Registry* registry = nullptr;
std::uint64_t forks = 0;

void close_all_in_child() {
  for (const int fd : registry->open) ::close(fd);
  registry->open.clear();
  ++forks;
  registry->mutex.unlock();
}

// Unlike a static's guard, pthread_once survives a fork in the middle of it.
void make_registry() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  ::pthread_once(&once, [] {
    if (registry != nullptr) return;
    registry = new Registry;
    ::pthread_atfork([] { registry->mutex.lock(); }, [] { registry->mutex.unlock(); },
                     close_all_in_child);
  });
}

}  // namespace

PrivateDescriptor::PrivateDescriptor(Descriptor fd) : forks_(forks) {
  if (!fd) return;
  make_registry();
  const std::scoped_lock lock(registry->mutex);
  registry->open.push_back(fd.get());
  fd_ = fd.release();
}

PrivateDescriptor::PrivateDescriptor(PrivateDescriptor&& other) noexcept
    : fd_(std::exchange(other.fd_, -1)), forks_(other.forks_) {}

PrivateDescriptor& PrivateDescriptor::operator=(PrivateDescriptor&& other) noexcept {
  PrivateDescriptor old(std::move(other));
  std::swap(fd_, old.fd_);
  std::swap(forks_, old.forks_);
  return *this;
}

PrivateDescriptor::~PrivateDescriptor() {
  if (get() < 0) return;
  const std::scoped_lock lock(registry->mutex);
  std::erase(registry->open, fd_);
  ::close(fd_);
}

int PrivateDescriptor::get() const { return forks_ == forks ? fd_ : -1; }

}  // namespace stoker
