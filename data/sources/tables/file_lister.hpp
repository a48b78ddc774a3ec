#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "data/listings/listings.hpp"
#include "data/sources/tables/table_file.hpp"
#include "data/storage/data_file.hpp"
#include "stoker/pipeline.hpp"

namespace stoker {

/// What is listed for every file, whichever columns are used.
struct ListedTable {
  TableOutline outline;

  /// Covers the file's size, its metadata and a few excerpts.
  std::uint64_t digest = 0;
};

/// The most bytes that one chunk of a file of this size may decode to.
std::uint64_t most_decoded(std::uint64_t file_size, const Limits& limits);

/// Lists one file. Each result is kept in the cache by itself, so a pipeline that reads one more
/// column scans only that column. Throws BadData and IoFault.
class FileLister {
 public:
  /// The extent of an axis that no cell has shown.
  static constexpr std::int32_t kUnseen = -2;

  /// The file, `listings` and `advance` must outlive it.
  FileLister(TableFormat format, const DataFile& file, const Limits& limits,
             const Listings& listings, const Advance& advance)
      : format_(format), file_(file), limits_(limits), listings_(listings), advance_(advance) {}

  ListedTable table();

  /// Gives `take` each group's `Chunk`. With `copies`, that holds the cells themselves. Otherwise
  /// it has their places if they lie verbatim in the file, and else `take` gets no bytes.
  void chunks(const TableOutline& outline, std::size_t leaf, bool copies,
              const std::function<void(Bytes)>& take);

  /// The first extent of each cell, which is 0 if it is null or bad.
  Spill<std::int32_t> lengths(const TableOutline& outline, std::size_t leaf);

  /// The extents that all the cells have, but for empty lists. The others are `Column::kVaries`.
  Shape common_shape(const TableOutline& outline, std::size_t leaf);

 private:
  Spill<std::uint8_t> kept(std::string_view kind, std::string_view leaf,
                           const std::function<void(Packer&)>& make);
  Spill<std::uint8_t> kept_large(std::string_view kind, std::string_view leaf,
                                 const std::function<void(Spill<std::uint8_t>&)>& make);
  TableFile& open();
  std::vector<std::uint8_t> make_chunk(const TableOutline& outline, std::size_t group,
                                       std::size_t leaf, bool copies);
  void read(const TableOutline& outline, std::size_t group, std::size_t leaf,
            const TableFile::TakeCell& take);

  TableFormat format_;
  const DataFile& file_;
  Limits limits_;
  const Listings& listings_;
  const Advance& advance_;

  /// The `Advance` of the cache, while it is making a listing.
  Advance working_;
  std::shared_ptr<const StoredFile> stored_;
  std::unique_ptr<TableFile> table_;

  /// The groups before this one have been prefetched, for the leaf that is being read.
  std::size_t prefetched_ = 0;
};

/// Narrows the extents in `common` to those that `other` has too.
void narrow_shape(Shape& common, const Shape& other);

}  // namespace stoker
