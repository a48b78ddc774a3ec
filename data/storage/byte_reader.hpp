#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/tensor/buffer.hpp"
#include "data/storage/data_file.hpp"

namespace stoker {

/// Fills the start of `out` with the next bytes of a stream, and returns how many. It waits for at
/// least one, so 0 means the end.
using Pull = std::function<std::size_t(MutableBytes out)>;

/// A buffered reader for parsers. The buffer grows while reads are sequential, and shrinks when
/// they jump, so that walking the headers of large records does not read their contents.
class ByteReader {
 public:
  ByteReader(const DataFile& file, Advance advance);
  explicit ByteReader(Bytes memory) : size_(memory.size()), window_(memory) {}

  /// Reads a stream, and keeps its bytes until `forget_before`. Asking for more than `most` at once
  /// throws BadData.
  ByteReader(Pull pull, std::uint64_t most) : size_(0), pull_(std::move(pull)), most_(most) {}

  /// For a stream that has not ended, the bytes that have come so far.
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] bool may_grow() const { return pull_ != nullptr; }

  /// On a stream, this waits for the bytes, and invalidates what `at` has returned.
  [[nodiscard]] bool holds(std::uint64_t offset, std::uint64_t count) {
    return (offset <= size_ && count <= size_ - offset) || (pull_ && wait_for(offset, count));
  }

  /// Up to `most` bytes, and none only at the end. It waits for no more than one byte of a stream.
  Bytes some(std::uint64_t offset, std::uint64_t most) {
    return holds(offset, 1) ? at(offset, std::min(most, size_ - offset)) : Bytes();
  }

  /// Promises that no earlier byte will be asked for again.
  void forget_before(std::uint64_t offset) { needed_ = offset; }

  /// Returns bytes that are valid until the next call. Throws BadData past the end, and IoFault.
  Bytes at(std::uint64_t offset, std::uint64_t count) {
    if (offset < begin_ || count > window_.size() || offset - begin_ > window_.size() - count) {
      fill(offset, count);
    }
    return window_.subspan(offset - begin_, count);
  }

  /// The first bytes, or as many as there are.
  std::string head(std::size_t count);

 private:
  void fill(std::uint64_t offset, std::uint64_t count);
  void read_ahead(std::uint64_t offset, std::uint64_t end);
  bool wait_for(std::uint64_t offset, std::uint64_t count);

  std::shared_ptr<const StoredFile> file_;
  Advance advance_;
  std::uint64_t size_;
  Buffer buffer_;
  std::uint64_t begin_ = 0;
  Bytes window_;

  // For a URL: how far beyond the window it prefetches, and up to where it has.
  std::uint64_t reach_ = 0;
  std::uint64_t prefetched_ = 0;

  // For a stream, whose window is the start of `pulled_`, and ends at `size_`.
  Pull pull_;  ///< Null once it has ended.
  std::uint64_t most_ = 0;
  std::uint64_t needed_ = 0;
  std::vector<std::uint8_t> pulled_;
};

/// A little-endian number, from bytes that are known to be there.
template <class T>
T load(Bytes bytes, std::size_t offset = 0) {
  T value{};
  std::memcpy(&value, bytes.subspan(offset, sizeof value).data(), sizeof value);
  return value;
}

/// Recognises a file by its first bytes, and returns "a Parquet file", say, or an empty string.
std::string_view known_format_of(ByteReader& reader);

/// Throws BadData: "it is not <format>", followed by what it is, if that can be recognised.
[[noreturn]] void refuse_format(ByteReader& reader, std::string_view format);

/// Throws BadData: the file ends in the middle of the `what` that starts at `offset`.
[[noreturn]] void refuse_cut(const ByteReader& reader, std::string_view what, std::uint64_t offset);

}  // namespace stoker
