#pragma once

#include <cstdint>
#include <string>

#include "base/system/descriptor.hpp"
#include "data/storage/storage.hpp"

namespace stoker {

/// A regular file of this machine. It is never mapped, so one that shrinks gives no SIGBUS.
class LocalFile : public StoredFile {
 public:
  /// Refuses a pipe or a device without waiting for it.
  explicit LocalFile(std::string file);

  /// A chown, or a modification time in the future, is ignored. Moving an older file here counts as
  /// a change only if that happened after `since`.
  [[nodiscard]] std::int64_t written(std::int64_t since) const final;

  void read(std::uint64_t offset, MutableBytes out) const final;
  void prefetch(std::uint64_t offset, std::uint64_t size) const final;

  /// A digest of four small parts of the file, or of all of a file up to 16 KiB.
  [[nodiscard]] std::uint64_t excerpt() const;

 protected:
  /// Reads without checking whether the file has changed.
  virtual void fetch(std::uint64_t offset, MutableBytes out) const;

  /// Called when the stamp is no longer `stamp()`. It throws unless the data is the same.
  virtual void on_change(const FileStamp& now) const;

  [[nodiscard]] FileStamp stamp_now() const;
  [[nodiscard]] int descriptor() const { return descriptor_.get(); }

 private:
  Descriptor descriptor_;
};

}  // namespace stoker
