#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "base/tensor/buffer.hpp"

namespace stoker {

class StoredFile;

/// One column of one sample: its size is known, and its bytes may not have been read yet. It is
/// valid until its source is asked about another sample.
class Value {
 public:
  /// Turns stored bytes into the column's, in place.
  using Convert = void (*)(MutableBytes);

  Value() = default;

  /// In the index, or in the source's own memory. If it was made from files, `written` is theirs.
  explicit Value(Bytes memory, std::int64_t written = 0)
      : size_(memory.size()), memory_(memory), written_(written) {}

  explicit Value(std::int64_t number) : size_(sizeof number), number_(number) {}

  Value(std::shared_ptr<const StoredFile> file, std::uint64_t offset, std::uint64_t size,
        Convert convert = nullptr)
      : size_(size), file_(std::move(file)), offset_(offset), convert_(convert) {}

  [[nodiscard]] std::size_t size() const { return size_; }

  /// Fills `out`, which has `size()` bytes, with no copy on the way. Throws IoFault; to try again,
  /// locate the value again, which reopens its file.
  void read(MutableBytes out) const;

  /// Its bytes, if they are in memory already.
  [[nodiscard]] std::optional<Bytes> in_memory() const {
    return file_ || number_ ? std::nullopt : std::optional(memory_);
  }

  Bytes read(Buffer& buffer) const {
    const MutableBytes out = buffer.take(size_);
    read(out);
    return out;
  }

  /// Part of a value that is not a number. It must lie within it, and hold whole elements.
  [[nodiscard]] Value slice(std::size_t offset, std::size_t size) const;

  /// At most `most` bytes from the middle, as they are stored.
  [[nodiscard]] Value middle(std::size_t most) const;

  /// Null unless the value is a whole file.
  [[nodiscard]] const StoredFile* whole_file() const;

  /// `StoredFile::written` if the value is a whole file or was made from some, and otherwise 0.
  [[nodiscard]] std::int64_t written(std::int64_t since) const;

  /// Asks the system to start reading.
  void prefetch() const;

 private:
  std::size_t size_ = 0;
  Bytes memory_;
  std::int64_t written_ = 0;
  std::optional<std::int64_t> number_;
  std::shared_ptr<const StoredFile> file_;
  std::uint64_t offset_ = 0;
  Convert convert_ = nullptr;
};

}  // namespace stoker
