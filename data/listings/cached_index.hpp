#pragma once

// Indexes in the cache. Each is a listing file whose directory is the packed `IndexParts`:
//
//   index-<hash of what it is of>/whole.<hash of the version>
//   index-<hash of what it is of>/partial.<hash of the version>
//
// A partial one starts as the front of a stored listing, and whoever first needs a block of its
// arrays copies that block in. Whoever has an entry open holds a shared lock, which spares it.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/system/descriptor.hpp"
#include "data/listings/listing_file.hpp"
#include "data/storage/cache/cache.hpp"

namespace stoker {

/// An open entry.
struct CachedIndex {
  /// Returns nullopt if it is missing, or its front is damaged.
  static std::optional<CachedIndex> open(const std::string& path);

  std::string path;
  std::shared_ptr<const Descriptor> descriptor;
  FileIdentity identity;
  ListingFile file;
};

/// Reads as `pread` does, and returns whether that filled `out`.
bool read_fully(int descriptor, std::uint64_t offset, MutableBytes out);

/// The place in the cache of one version of one index.
class IndexSlot {
 public:
  enum class Form : std::uint8_t { whole, partial };

  /// The file with the identity `damaged` is never found.
  IndexSlot(std::uint64_t subject, std::uint64_t version, FileIdentity damaged);

  [[nodiscard]] std::optional<CachedIndex> find(Form form) const;

  /// Writes the entry, and returns it. Throws CacheFault if the cache has no room for it.
  using Write = std::function<CachedIndex(Form, const std::function<void(const Sink&)>& fill)>;

  /// Calls `work` while no other process on this machine works on this index, with an `Advance` to
  /// use instead of `advance`. If it throws CacheFault, it is called again for the next cache
  /// folder. Throws CacheFault if none is left.
  void locked(const Advance& advance,
              const std::function<void(const Write&, const Advance&)>& work) const;

 private:
  [[nodiscard]] std::string name_of(Form form) const;
  void remove_earlier(const std::string& folder) const;

  std::string folder_;
  std::string version_;
  FileIdentity damaged_;
};

}  // namespace stoker
