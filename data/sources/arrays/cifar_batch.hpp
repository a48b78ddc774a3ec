#pragma once

// Reads the individual files of a CIFAR download. These functions throw BadData or IoFault.

#include <string>
#include <vector>

#include "data/sources/arrays/row_source.hpp"

namespace stoker {

/// A file of the download: a file of its own, or a member of the archive.
struct CifarFile {
  std::string name;
  DataFile file;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

struct CifarBatch {
  RowBlock images;
  std::vector<std::int32_t> labels;
};

/// Each record has one label (CIFAR-10), or a coarse and a fine one, and then three colour planes.
CifarBatch read_binary_batch(const CifarFile& batch, bool two_labels, Cifar::Labels labels,
                             const Advance& advance);

/// A pickled dict of "data", a NumPy array, and lists of labels.
CifarBatch read_pickled_batch(const CifarFile& batch, Cifar::Labels labels, const Advance& advance);

/// From a text file with a name on each line, or from a pickled dict.
std::vector<std::string> read_class_names(const CifarFile& meta, Cifar::Labels labels,
                                          const Advance& advance);

}  // namespace stoker
