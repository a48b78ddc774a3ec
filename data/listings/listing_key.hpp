#pragma once

// What a listing was made from, and whether that is still what is there.

#include <string>
#include <string_view>
#include <vector>

#include "base/tensor/packing.hpp"
#include "data/storage/data_file.hpp"

namespace stoker {

/// The folder, beside the data, that holds its stored listings. Patterns skip it, as it is hidden.
constexpr std::string_view kStoredListings = ".stoker/";

/// Names a listing. A listing must depend on nothing but its name and the bytes of its files.
struct ListingKey {
  /// For what one file holds. Change `kind` with any change to the listing's content.
  static ListingKey of_file(const DataFile& file, std::string_view kind);

  /// For the index of a whole source. `options` is a hash of the keys that decide what is in it.
  static ListingKey of_source(std::vector<DataFile> files, std::string_view kind,
                              std::uint64_t options);

  [[nodiscard]] std::string stored_path() const {
    return folder + std::string(kStoredListings) + name;
  }

  /// Differs whenever one of the files may have been written to.
  [[nodiscard]] std::uint64_t version() const;

  std::string folder;  ///< It holds all the files, and ends with a slash unless it is empty.
  std::string name;
  std::vector<DataFile> files;
};

/// Describes the files for a stored listing, whose own inode is given. Throws IoFault.
void pack_origin(const ListingKey& key, std::uint64_t inode, Packer& out, const Advance& advance);

/// Reads what `pack_origin` wrote, and says why the listing is not of the files as they are now, or
/// returns an empty string. Throws std::out_of_range and IoFault.
std::string compare_origin(const ListingKey& key, std::uint64_t inode, bool accepts_copies,
                           Unpacker& in, const Advance& advance);

}  // namespace stoker
