#pragma once

// The format of an entry in the cache: its content, a checksum of each block of that, and a
// trailer.

#include <cstdint>
#include <string>
#include <vector>

#include "data/storage/cache/cache_folder.hpp"
#include "data/storage/local_file.hpp"

namespace stoker {

/// Reads the content of an entry, and verifies each block when it is first read. A damaged entry
/// is deleted, and the read throws IoFault, so that the next try makes it again.
class CacheFile final : public LocalFile {
 public:
  /// Throws IoFault if it is missing or not whole.
  explicit CacheFile(std::string path);

  [[nodiscard]] std::uint64_t content_size() const { return content_size_; }

  /// The machine that wrote it, as `this_host` gives it.
  [[nodiscard]] std::uint64_t host() const { return host_; }

 private:
  void fetch(std::uint64_t offset, MutableBytes out) const override;
  void on_change(const FileStamp& now) const override;
  [[noreturn]] void discard() const;

  std::uint64_t content_size_ = 0;
  std::uint64_t host_ = 0;
  mutable std::vector<bool> verified_;
};

/// Writes an entry into a draft. Throws CacheFault.
class CacheFileWriter {
 public:
  explicit CacheFileWriter(CacheDraft& draft) : draft_(draft) {}

  void write(Bytes content);
  void finish();

 private:
  CacheDraft& draft_;
  std::vector<std::uint8_t> open_block_;
  std::vector<std::uint32_t> checksums_;
};

}  // namespace stoker
