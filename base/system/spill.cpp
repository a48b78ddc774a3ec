#include "base/system/spill.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <new>

#include "base/tensor/shape.hpp"

namespace stoker {
namespace {

/// Arrays spill once together they would take more of the heap than this.
constexpr std::size_t kSpillHeapBudget = std::size_t{64} << 20;

/// Each spilled array takes a descriptor, so small ones stay, and so do any past this number.
constexpr std::size_t kLeastSpilled = std::size_t{1} << 20;
constexpr std::size_t kMostSpillFiles = 200;

/// A file grows without copying, so it need not double.
constexpr std::size_t kMostSpillGrowth = std::size_t{64} << 20;

constexpr std::chrono::milliseconds kReleaseInterval{25};

struct Spills {
  std::atomic<Descriptor (*)()> open = nullptr;
  std::atomic<std::size_t> heap_bytes = 0;
  std::atomic<std::size_t> files = 0;

  std::mutex mutex;  ///< Guards what follows, and is held while a mapping moves.
  std::map<void*, std::size_t> mappings;
  std::chrono::steady_clock::time_point released;
};

// Never destroyed, since a loader's threads may outlive static objects.
Spills& spills() {
  static auto* const all = new Spills;
  return *all;
}

}  // namespace

void spill_to(Descriptor (*open)()) { spills().open = open; }

void release_spilled_pages() {
  Spills& all = spills();
  if (all.files == 0) return;
  const std::scoped_lock lock(all.mutex);
  if (std::chrono::steady_clock::now() - all.released < kReleaseInterval) return;
  for (const auto& [data, size] : all.mappings) ::madvise(data, size, MADV_DONTNEED);
  all.released = std::chrono::steady_clock::now();
}

SpillMemory::~SpillMemory() {
  if (data_ == nullptr) return;
  Spills& all = spills();
  if (!file_) {
    std::free(data_);  // NOLINT(cppcoreguidelines-no-malloc)
    all.heap_bytes -= capacity_;
    return;
  }
  const std::scoped_lock lock(all.mutex);
  ::munmap(data_, capacity_);
  all.mappings.erase(data_);
  all.files = all.mappings.size();
}

void SpillMemory::swap(SpillMemory& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(capacity_, other.capacity_);
  std::swap(file_, other.file_);
}

// The blocks are allocated first, since a mapping that finds the disk full raises SIGBUS.
bool SpillMemory::grow_file(std::size_t bytes) {
  bytes = round_up(bytes, kLeastSpilled);
  if (!file_ || ::posix_fallocate(file_.get(), static_cast<off_t>(capacity_),
                                  static_cast<off_t>(bytes - capacity_)) != 0) {
    return false;
  }
  Spills& all = spills();
  const std::scoped_lock lock(all.mutex);
  void* const moved =
      data_ == nullptr ? ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0)
                       : ::mremap(data_, capacity_, bytes, MREMAP_MAYMOVE);
  if (moved == MAP_FAILED) return false;
  all.mappings.erase(data_);
  all.mappings[moved] = bytes;
  all.files = all.mappings.size();
  data_ = moved;
  capacity_ = bytes;
  return true;
}

void SpillMemory::grow(std::size_t bytes, std::size_t used) {
  if (grow_file(std::max(bytes, capacity_ + std::min(capacity_, kMostSpillGrowth)))) return;
  Spills& all = spills();
  bytes = std::max({bytes, 2 * capacity_, std::size_t{64}});
  SpillMemory larger;
  const auto open = all.open.load();
  if (open != nullptr && !file_ && bytes >= kLeastSpilled &&
      all.heap_bytes + bytes > kSpillHeapBudget && all.files < kMostSpillFiles) {
    larger.file_ = open();
  }
  if (!larger.grow_file(bytes)) {
    larger.file_ = {};
    larger.data_ = std::malloc(bytes);  // NOLINT(cppcoreguidelines-no-malloc)
    if (larger.data_ == nullptr) throw std::bad_alloc();
    larger.capacity_ = bytes;
    all.heap_bytes += bytes;
  }
  if (used > 0) std::memcpy(larger.data_, data_, used);
  swap(larger);
}

}  // namespace stoker
