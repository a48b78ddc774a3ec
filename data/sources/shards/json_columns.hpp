#pragma once

// Keys of a sample's JSON member as columns: "json.caption" is the key "caption" of the member
// "json", and "meta.json.size.width" reaches into an object in "meta.json". They are read while the
// shards are listed, and only if the pipeline names them. The index holds them as a manifest's.

#include <span>
#include <string>
#include <vector>

#include "data/sources/manifest/rows/cells.hpp"
#include "data/sources/shards/shard_listing.hpp"
#include "pipeline/index/index.hpp"

namespace stoker {

/// Those among a pipeline's names of columns that may be such keys, sorted. A name may be a list of
/// alternatives.
std::vector<std::string> json_columns_among(std::span<const std::string> names);

/// Reads the cells of those columns from one shard, and packs them. Throws IoFault.
Spill<std::uint8_t> scan_json_columns(const DataFile& file, const ShardListing& shard,
                                      std::span<const std::string> names, const Advance& advance);

/// Joins the cells of the shards.
class JsonColumns {
 public:
  /// `files` must outlive this.
  JsonColumns(std::span<const std::string> names, CellFiles& files);

  /// Takes what `scan_json_columns` gave for the file with this number. Throws BadData.
  void add(std::size_t file, std::size_t samples, Bytes packed);

  /// Adds each column that some sample has, unless a member has that name. No digest covers them,
  /// so a state still resumes when a pipeline reads more.
  void finish(IndexBuilder& index, Catalog& catalog, const Advance& advance);

 private:
  std::vector<Cells> columns_;
};

}  // namespace stoker
