#pragma once

// An index taken apart, and its packed form. Listings that users store beside their data hold that
// form, so a change to it needs a new version in data/listings/listing_file.hpp, and code that
// still reads this one.

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/tensor/packing.hpp"
#include "pipeline/index/catalog.hpp"

namespace stoker {

/// Hashes and times that detect whether the data has changed.
struct IndexDigests {
  /// Covers the samples' names (or else their counts) and labels, in order. Sources add the names
  /// of shards, or the cells of a manifest that names no files.
  std::uint64_t fingerprint = 0;

  /// Covers what the fingerprint leaves out: other columns, sizes, and excerpts of the bytes.
  std::uint64_t content = 0;

  /// Covers the files' sizes and times, so unlike the other two it differs for a copy of the data.
  std::uint64_t versions = 0;

  /// The `listed` of a kept index whose `content` covers the excerpts already.
  static constexpr std::int64_t kHasExcerpts = -1;

  /// When the data was listed, in nanoseconds since 1970.
  std::int64_t listed = 0;

  /// The latest `StoredFile::written` among the files that excerpts were read from.
  std::int64_t last_written = 0;
};

/// One array of an index.
struct IndexPart {
  enum class Home : std::uint8_t {
    here,   ///< It is `bytes`.
    file,   ///< It is `size` bytes at the offset `at` in the index's file.
    inner,  ///< It is the array with the number `at` in the index that this one wraps.
  };

  /// Takes over a vector, a string or a `Spill`.
  template <class Items>
  static IndexPart of(Items items) {
    const auto owned = std::make_shared<const Items>(std::move(items));
    return {bytes_of(*owned), owned};
  }

  Bytes bytes{};
  std::shared_ptr<const void> owner{};  ///< Null if `bytes` is kept alive by someone else.
  Home home = Home::here;
  std::uint64_t at = 0;
  std::uint64_t size = 0;
};

struct IndexParts {
  /// The numbers of the first arrays. Two for each column follow, and then the source's tables.
  enum Array : std::uint8_t {
    kGroupStarts,
    kNames,
    kNameEnds,
    kNumbers,
    kLabels,
    kInner,
    kMembers,  ///< Without `kInner`, it holds the packed indexes of a mixture's parts.
    kFirstColumn,
  };

  static std::size_t values_of(std::size_t column) { return kFirstColumn + (2 * column); }
  static std::size_t lengths_of(std::size_t column) { return values_of(column) + 1; }
  [[nodiscard]] std::size_t first_table() const { return values_of(catalog.schema.size()); }

  /// Adds the table if it is not there.
  IndexPart& table(std::size_t number);

  [[nodiscard]] std::vector<std::uint8_t> pack() const;

  /// The parts refer to the bytes that `in` reads. Throws std::out_of_range.
  static IndexParts unpack(Unpacker& in);

  /// Whether parts that came from outside describe the samples of a built-in source consistently,
  /// with a file of this size. What is in the arrays is checked when it is used.
  [[nodiscard]] bool is_sound(std::uint64_t file_size) const;

  IndexDigests digests{};
  std::uint64_t samples = 0;
  Catalog catalog{};
  std::vector<std::string> groups{};

  /// Tells whoever opens the index where its file is. Empty if it has none.
  std::vector<std::uint8_t> file{};

  std::vector<IndexPart> arrays{};
};

}  // namespace stoker
