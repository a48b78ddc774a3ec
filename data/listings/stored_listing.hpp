#pragma once

// Listings that `stoker index` stores beside the data. The directory of such a file describes the
// files that it was made from, and then has the listing's own summary.

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "data/listings/listing_file.hpp"
#include "data/listings/listing_key.hpp"

namespace stoker {

struct StoredListing {
  /// Opens a listing without asking what it is of. Throws BadData and IoFault.
  static StoredListing open(const std::string& path);

  /// Returns nullopt if there is none. Throws BadData if it is damaged or out of date, and IoFault.
  static std::optional<StoredListing> find(const ListingKey& key, bool accepts_copies,
                                           const Advance& advance);

  std::shared_ptr<const StoredFile> stored;
  ListingFile file;

  /// What the writer was given. Only `find` sets it.
  Bytes summary{};
};

/// Stores listings. Any thread may call `write`. Throws Error if a file cannot be written.
class ListingWriter {
 public:
  /// With a `folder`, the listings go there, laid out as they are to be put beside the data.
  explicit ListingWriter(std::optional<std::filesystem::path> folder)
      : folder_(std::move(folder)) {}
  ListingWriter(const ListingWriter&) = delete;
  ListingWriter& operator=(const ListingWriter&) = delete;
  ~ListingWriter();

  void write(const ListingKey& key, Bytes summary, const ListingArrays& arrays,
             const Advance& advance);

  /// Counts a listing that is beside the data already, and is up to date.
  void keep(const ListingKey& key) { note(key); }

  /// Throws PipelineError if the listings of data in this folder would have nowhere to go.
  void require_place(const std::string& folder) const;

  struct Result {
    std::string data_folder;  ///< The deepest folder that holds all the data.
    std::vector<std::filesystem::path> written;
    std::size_t kept = 0;
  };

  /// Call this once, at the end.
  Result finish();

 private:
  struct Written {
    std::string meant_for;  ///< Its path beside the data.
    std::string path;
  };

  /// Returns false if this listing has come before.
  bool note(const ListingKey& key);

  std::optional<std::filesystem::path> folder_;
  std::mutex mutex_;
  std::vector<DataFile> folders_;  ///< Of the data. Only their paths are set.
  std::vector<Written> written_;
  std::set<std::string> done_;  ///< The paths beside the data of those written and those kept.
};

}  // namespace stoker
