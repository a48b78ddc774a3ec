#pragma once

// The format of cached ranges. Each MiB of an object has a sparse file of its own: that part's
// bytes, and then a 32-bit checksum for each 4 KiB page, which is 0 if the page is absent.
//
// A writer stores pages before their checksums, and all writers of a file store the same bytes. So
// nobody takes a lock, and whatever a crash or a bad disk leaves fails its checksum. Checksums also
// depend on the file's name and the page's place, so bytes in the wrong place fail too.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/system/descriptor.hpp"
#include "base/tensor/buffer.hpp"

namespace stoker {

struct ByteRange {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  [[nodiscard]] std::uint64_t end() const { return offset + size; }

  friend bool operator==(ByteRange, ByteRange) = default;
};

/// One version of an object. The cache knows it by a 128-bit hash, so no name reaches the disk.
struct CachedObject {
  CachedObject() = default;
  CachedObject(std::string_view name, std::uint64_t version, std::uint64_t bytes);
  CachedObject(std::string_view name, std::string_view version, std::uint64_t bytes);

  std::array<std::uint64_t, 2> key{};
  std::uint64_t size = 0;
};

/// When a range is needed. Its file's modification time records that, for eviction.
enum class RangeUse : std::uint8_t { now, soon };

/// One such file, open on one thread. Offsets are within the file.
class RangeFile {
 public:
  static constexpr std::uint64_t kPage = 4 << 10;
  static constexpr std::uint64_t kSpan = 1 << 20;

  /// How far `RangeUse::soon` sets the file's time ahead.
  static constexpr std::int64_t kSparedNanoseconds = 60'000'000'000;

  struct Name {
    /// The file that holds the byte at `offset` of an object.
    static Name of(const CachedObject& object, std::uint64_t offset);

    /// Which of the cache's 256 folders of ranges has it.
    [[nodiscard]] std::size_t folder() const { return key[0] >> 56U; }
    [[nodiscard]] std::string path() const;  ///< That folder's name, and the file's.

    std::array<std::uint64_t, 2> key{};
    std::uint64_t size = 0;  ///< The bytes of the object that it can hold.

    friend bool operator==(const Name&, const Name&) = default;
  };

  RangeFile() = default;

  /// The result is false if there is no such file, or if it cannot be made.
  static RangeFile open(const std::string& root, const Name& name);
  static RangeFile open_or_make(const std::string& root, const Name& name);

  explicit operator bool() const { return static_cast<bool>(file_); }
  [[nodiscard]] const Name& name() const { return name_; }

  /// As it was when the file was opened.
  [[nodiscard]] bool has_page(std::uint64_t page) const { return checksums_.at(page) != 0; }

  enum class Found : std::uint8_t { whole, absent, damaged };

  Found read(std::uint64_t offset, MutableBytes out) const;

  /// Marks the pages of a range as absent. False if there is no point, since the file was evicted.
  bool drop(ByteRange range);

  /// `pages` are whole, except at the end of the file. False if the disk refuses them.
  bool write(std::uint64_t offset, Bytes pages);

  void note_use(RangeUse use);

 private:
  using Checksums = std::array<std::uint32_t, kSpan / kPage>;

  RangeFile(Descriptor file, const Name& name);

  [[nodiscard]] std::uint32_t checksum_of(Bytes bytes, std::uint64_t page) const;
  bool store_checksums(ByteRange range);

  Descriptor file_;
  Name name_;
  Checksums checksums_{};
  std::int64_t used_ = 0;  ///< The file's modification time, as last seen or set.
};

/// The range, grown to whole pages, but not past `size`.
ByteRange whole_pages(ByteRange range, std::uint64_t size);

/// The path of one of the folders of ranges.
std::string range_folder(const std::string& root, std::size_t folder);

}  // namespace stoker
