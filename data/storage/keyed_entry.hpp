#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/tensor/buffer.hpp"
#include "data/storage/progress.hpp"

namespace stoker {

/// An entry of the machine's cache that is named by a hash, and not by a file and its stamp. It may
/// be replaced, so its content must tell a reader whether it still holds. None of this fails: a
/// cache that cannot be used only lacks the entry.
class KeyedEntry {
 public:
  /// Change `kind` with any change to the format of the content.
  KeyedEntry(std::string_view kind, std::uint64_t key);

  /// Gives the memory for `bytes` bytes of the content from `at` on. It is called piece by piece.
  using Room = std::function<MutableBytes(std::size_t at, std::size_t bytes)>;

  /// Returns false unless there is an intact entry of `size` bytes.
  [[nodiscard]] bool read(std::size_t size, const Room& room, const Advance& advance) const;

  /// Returns why the cache cannot be written, or nothing.
  std::string write(Bytes content, const Advance& advance) const;
  void remove() const;

 private:
  [[nodiscard]] std::string path_in(const std::string& root) const;

  std::string folder_;
  std::string name_;
};

}  // namespace stoker
