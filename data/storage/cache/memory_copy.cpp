#include "data/storage/cache/memory_copy.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <filesystem>
#include <map>
#include <mutex>

#include "base/math/random.hpp"
#include "base/system/faults.hpp"
#include "data/storage/checksum.hpp"
#include "data/storage/storage_guard.hpp"

namespace stoker {
namespace {

constexpr std::uint64_t kMostCopiedToMemory = std::uint64_t{1} << 30;

std::string memory_name_of(const DataFile& file) {
  return fmt::format("stoker-copy-{:016x}", Hash().add(file.path).add(hash_of(file.stamp)).value());
}

}  // namespace

std::string copy_in_memory(const DataFile& file, std::string_view kind,
                           const std::function<void(CacheDraft&)>& write) {
  static std::mutex mutex;
  static auto& copies = *new std::map<std::string, Descriptor>;
  static std::uint64_t taken = 0;
  if (is_confined()) throw CacheFault("cannot be kept in memory by a daemon with --root");

  const std::string name = memory_name_of(file);
  const std::scoped_lock lock(mutex);
  Descriptor& copy = copies[name + std::string(kind)];
  if (!copy) {
    Descriptor memory(::memfd_create(name.c_str(), MFD_CLOEXEC));
    CacheDraft draft(Descriptor(::fcntl(memory.get(), F_DUPFD_CLOEXEC, 0)),
                     kMostCopiedToMemory - taken);
    write(draft);
    taken += draft.size();
    copy = std::move(memory);
  }
  return fmt::format("/proc/{}/fd/{}", ::getpid(), copy.get());
}

void require_own_copy(const DataFile& file) {
  if (!file.copy.starts_with("/proc/")) return;
  std::error_code ignored;
  const std::string target = std::filesystem::read_symlink(file.copy, ignored);
  if (target.find(memory_name_of(file)) == std::string::npos) {
    throw IoFault("its copy in memory is gone");
  }
}

}  // namespace stoker
