#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "data/storage/data_file.hpp"
#include "pipeline/index/index.hpp"

namespace stoker {

/// Opens an index's files by their numbers, and keeps a limited number of them open.
class FileSet {
 public:
  /// The set uses the index's first two tables. A source numbers its own from here.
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

  /// Empty until a copy was lost and the source was listed again. Then, each file's new copy.
  std::vector<std::string> renewed_copies_;

  /// A direct-mapped cache of open files. With shuffled reads, LRU would not hit more often.
  std::vector<Slot> slots_;
};

}  // namespace stoker
