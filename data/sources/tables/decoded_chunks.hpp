#pragma once

#include <list>
#include <map>
#include <memory>
#include <vector>

#include "data/sources/tables/chunk.hpp"
#include "data/storage/progress.hpp"
#include "stoker/pipeline.hpp"

namespace stoker {

/// One reader's access to the chunks that the index does not hold. Each is decoded once for the
/// machine, into the cache, when a row of it is first read. The latest are kept open, or in memory
/// if they are small or the cache cannot be written.
class DecodedChunks {
 public:
  struct Wanted {
    std::size_t file = 0;  ///< Its number in the index.
    ChunkPlace place{};
    std::size_t shape_rank = 0;
  };

  /// Opens a file of the index by its number.
  using OpenFile = std::function<std::shared_ptr<const StoredFile>()>;

  DecodedChunks(TableFormat format, const Limits& limits, std::function<void()> alive);
  DecodedChunks(const DecodedChunks&) = delete;
  DecodedChunks& operator=(const DecodedChunks&) = delete;

  /// A chunk that cannot be decoded has only bad cells. Throws IoFault.
  Chunk get(const Wanted& wanted, const OpenFile& open);

  /// Starts reading what `get` would decode, and does not wait for it.
  void prefetch(const Wanted& wanted, const OpenFile& open);

 private:
  using Key = std::tuple<std::size_t, std::size_t, std::size_t>;

  struct Kept {
    Key key;
    Chunk chunk;

    /// Its bytes in memory. An open file counts as some too, which limits their number.
    std::size_t cost = 0;
  };

  static Key key_of(const Wanted& wanted);
  static Kept in_memory(const Wanted& wanted, std::vector<std::uint8_t> bytes);
  std::size_t cost_of_open(const StoredFile& entry);
  Kept load(const Wanted& wanted, const std::shared_ptr<const StoredFile>& file);
  void decode(const Wanted& wanted, const std::shared_ptr<const StoredFile>& file,
              const std::function<void(Bytes)>& sink, const Advance& advance);
  void count_decoded(const Wanted& wanted);
  void drop(std::list<Kept>::iterator kept);

  TableFormat format_;
  Limits limits_;
  Advance alive_;

  /// The most recently used comes first.
  std::list<Kept> kept_;
  std::map<Key, std::list<Kept>::iterator> places_;
  std::size_t cost_ = 0;
  std::size_t budget_;

  /// The bytes of the cache that open entries may take. It is 0 until one is opened.
  std::uint64_t open_room_ = 0;

  /// Hashes of the latest chunks that were prefetched, and of those that were decoded.
  std::vector<std::uint64_t> prefetched_;
  std::vector<std::uint64_t> decoded_;

  // These show whether decoded chunks leave the cache before many of their rows were read.
  std::int64_t repeats_ = 0;
  std::int64_t rows_repeated_ = 0;
  std::int64_t cells_read_ = 0;

  /// The file that was decoded last stays open, since its footer may take long to parse.
  std::shared_ptr<const StoredFile> table_file_;
  std::unique_ptr<TableFile> table_;
  Advance decoding_;
};

}  // namespace stoker
