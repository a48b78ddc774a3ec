#pragma once

// Saves a source the work of listing, and its ranks the memory. What a source has found is kept in
// the cache, and `stoker index` stores it beside the data. Nothing is used once a file that it was
// made from has changed.
//
// There are two levels. The listing of one file spares scanning it, whichever other files it is
// read with. The index of a whole source is mapped as it is, so that a start does no work for each
// sample.

#include <atomic>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "base/math/random.hpp"
#include "base/system/spill.hpp"
#include "data/listings/listing_key.hpp"
#include "pipeline/index/index_array.hpp"
#include "pipeline/index/index_parts.hpp"

namespace stoker {

struct CachedIndex;
class IndexSlot;
class ListingWriter;
struct StoredListing;

/// An index, or a manifest, that is smaller than this is made anew at every start.
constexpr std::uint64_t kLeastKeptBytes = 1 << 20;

/// Its functions throw IoFault, and whatever `make` throws.
class Listings {
 public:
  struct Settings {
    /// False for an index that goes to other users, who cannot open this one's cache. It then holds
    /// all its arrays itself.
    bool may_map = true;

    bool accepts_copies = false;

    /// Set when an index is made again since this file of it is damaged.
    std::optional<FileIdentity> damaged{};

    /// Set by `stoker index`.
    ListingWriter* writer = nullptr;

    /// Gives what `open_index` needs to list the source again.
    std::function<std::vector<std::uint8_t>()> recipe{};
  };

  Listings();

  Settings& settings() { return settings_; }

  using MakeListing = std::function<Spill<std::uint8_t>(const Advance&)>;

  /// The listing of one file: from the cache, from beside the file, or else from `make`. It may be
  /// malformed, as anyone may have stored it. Any thread may call this.
  [[nodiscard]] Spill<std::uint8_t> of_file(const DataFile& file, std::string_view kind,
                                            const Advance& advance, const MakeListing& make) const;

  /// The index of a whole source, if the cache or the data's folder has it. The caller adds all
  /// that depends on where the files are, and packs it.
  [[nodiscard]] std::optional<IndexParts> find(const ListingKey& key, const Advance& advance) const;

  struct Made {
    IndexParts parts;

    /// False if it depends on more than the key covers, such as which other files exist.
    bool is_reusable = true;

    /// True if it has URLs with passwords or signatures. Then it is written to no file.
    bool has_secrets = false;
  };
  using MakeIndex = std::function<Made(const Advance&)>;

  /// Whether an index is worth keeping. `bytes` is about its size, or that of what is read for it.
  [[nodiscard]] bool would_keep(std::uint64_t bytes) const {
    return bytes >= kLeastKeptBytes || settings_.writer != nullptr;
  }

  /// Has one process on the machine call `make`, and keeps the result for `find`.
  [[nodiscard]] IndexParts keep(const ListingKey& key, const Advance& advance,
                                const MakeIndex& make) const;

  /// For an index that every start must make anew. If it is large, it goes to a file that is named
  /// for its content, so that ranks still hold one copy between them.
  [[nodiscard]] IndexParts share(IndexParts parts, const Advance& advance) const;

 private:
  [[nodiscard]] IndexSlot slot_for(const ListingKey& key) const;
  [[nodiscard]] std::optional<IndexParts> find_cached(const IndexSlot& slot, const ListingKey& key,
                                                      const Advance& advance) const;
  [[nodiscard]] std::optional<IndexParts> adopt(const StoredListing& stored, const IndexSlot& slot,
                                                const ListingKey& key,
                                                const Advance& advance) const;
  [[nodiscard]] IndexParts mapped(IndexParts parts, const CachedIndex& entry,
                                  std::string stored) const;
  void warn_unused(const ListingKey& key, std::string_view problem) const;

  Settings settings_;
  mutable std::atomic_flag warned_;
};

/// Starts the hash of the keys that decide what is in an index.
Hash hash_of_allowances(std::vector<std::string> leave_out, std::vector<std::string> accept);

/// Adds what `FileSet` needs to an index that has a group for each of these files.
void place_files(const std::vector<DataFile>& files, IndexParts& parts);

/// Calls `use` with the bytes of an index and a way to open them, without copying its arrays.
void with_index_of(const IndexParts& parts,
                   const std::function<void(Bytes, const OpenIndexFile&)>& use);

}  // namespace stoker
