#pragma once

// How the arrays of an index are read, whether they are in its own bytes or in a mapped file.

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "base/tensor/packing.hpp"

namespace stoker {

/// Holds the large arrays of an index. Any thread may use it.
class IndexFile {
 public:
  IndexFile() = default;
  IndexFile(const IndexFile&) = delete;
  IndexFile& operator=(const IndexFile&) = delete;
  virtual ~IndexFile() = default;

  [[nodiscard]] virtual std::uint64_t size() const = 0;

  /// Returns a range, which stays valid. The first use of a range checks it, and may have to fetch
  /// or repair it. Throws IoFault.
  [[nodiscard]] virtual Bytes read(std::uint64_t offset, std::uint64_t size) const = 0;
};

/// Opens the file that `IndexParts::file` describes.
using OpenIndexFile = std::function<std::shared_ptr<const IndexFile>(Bytes description)>;

/// Throws the LastingFault for an index whose arrays contradict each other.
[[noreturn]] void refuse_index();

/// The bytes of one array.
class IndexBytes {
 public:
  IndexBytes() = default;
  explicit IndexBytes(Bytes bytes) : data_(bytes.data()), size_(bytes.size()) {}

  /// `file` is null in an index that was opened only for its catalog.
  IndexBytes(const IndexFile* file, std::uint64_t offset, std::uint64_t size)
      : size_(size), file_(file), offset_(offset) {}

  [[nodiscard]] std::uint64_t size() const { return size_; }

  /// The range must lie within the array.
  [[nodiscard]] Bytes read(std::uint64_t offset, std::uint64_t size) const;

 private:
  /// Null until all of an array in a file has been read. Threads share it through `atomic_ref`.
  mutable const std::uint8_t* data_ = nullptr;
  std::uint64_t size_ = 0;
  const IndexFile* file_ = nullptr;
  std::uint64_t offset_ = 0;
};

/// An array of an index, which must outlive it. Reading throws IoFault, also past the end.
template <class T>
class IndexArray {
 public:
  explicit IndexArray(const IndexBytes& bytes) : bytes_(&bytes) {}

  [[nodiscard]] std::size_t size() const { return bytes_->size() / sizeof(T); }
  [[nodiscard]] bool empty() const { return size() == 0; }

  const T& operator[](std::size_t at) const { return slice(at, 1).front(); }

  [[nodiscard]] std::span<const T> slice(std::size_t first, std::size_t count) const {
    if (first > size() || count > size() - first) refuse_index();
    return items_of<T>(bytes_->read(first * sizeof(T), count * sizeof(T)));
  }

  /// The items of one row, where `ends` says at which item each row ends.
  [[nodiscard]] std::span<const T> row(IndexArray<std::uint64_t> ends, std::size_t number) const {
    const std::uint64_t begin = number == 0 ? 0 : ends[number - 1];
    return slice(begin, ends[number] - begin);
  }

  /// The first call for an array in a file takes the time to read all of it.
  [[nodiscard]] std::span<const T> all() const { return slice(0, size()); }

 private:
  const IndexBytes* bytes_;
};

}  // namespace stoker
