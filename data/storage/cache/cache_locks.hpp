#pragma once

// Locks that the processes of a machine take on ranges of numbers, which they choose by hashing.
// They are the kernel's locks on ranges of one empty file, so they end when their process dies. No
// result depends on them: where the file system has none, work is only done twice.

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/system/descriptor.hpp"
#include "data/storage/cache/range_file.hpp"

namespace stoker {

/// Any thread may use it.
class CacheLocks {
 public:
  struct Release {
    ByteRange range;
    void operator()(CacheLocks* locks) const;
  };
  using Held = std::unique_ptr<CacheLocks, Release>;

  /// `file` is made if it is not there.
  explicit CacheLocks(const std::string& file);

  /// The start of the numbers for a hash. At least 2^61 follow it.
  static std::uint64_t address_of(std::uint64_t hash) { return hash >> 3U; }

  /// One lock that overlaps the range, if there is any. It may be this process's own.
  [[nodiscard]] std::optional<ByteRange> find(ByteRange range) const;

  /// Returns nullopt if any of the range is locked already.
  std::optional<Held> take(ByteRange range);

  /// Holds one number for as long as this object lives. Others may hold it too.
  void share(std::uint64_t address);

 private:
  // The file is open twice, because the kernel hides a descriptor's own locks from it.
  Descriptor holder_;
  Descriptor observer_;
  std::mutex mutex_;
};

}  // namespace stoker
