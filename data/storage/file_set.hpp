#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "data/storage/data_file.hpp"
#include "pipeline/index/index.hpp"

namespace stoker {

/// The files that an index points into, by number, of which only so many are open at a time.
class FileSet {
 public:
  /// The index's tables below this number are the set's.
  static constexpr std::size_t kTables = 2;

  /// Lists the source again, which also makes whatever copies the cache has lost.
  using ListAgain = std::function<std::vector<std::uint8_t>()>;

  explicit FileSet(ListAgain list_again) : list_again_(std::move(list_again)) {}

  static void store(const std::vector<DataFile>& files, IndexBuilder& index);

  /// Throws IoFault, also if the file is not as it was listed.
  const std::shared_ptr<const StoredFile>& open(const Index& index, std::size_t file);

 private:
  struct Slot {
    std::size_t file = 0;
    std::shared_ptr<const StoredFile> opened;
  };

  std::shared_ptr<const StoredFile> open_copy(const Index& index, std::size_t file, DataFile data);
  void renew_copies(const Index& index);

  ListAgain list_again_;

  /// Where each file's copy is, once the copies that the index names have been lost.
  std::vector<std::string> renewed_copies_;

  /// A file has one slot, which it shares with others if there are too many. With shuffling, no
  /// cleverer choice would find a file open more often.
  std::vector<Slot> slots_;
};

}  // namespace stoker
