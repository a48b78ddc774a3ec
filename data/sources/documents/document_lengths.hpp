#pragma once

// An index of documents that lie end to end in their files. It holds each one's length, in column
// 0, and for every sixteenth a mark: the number of tokens in all the documents before it. That
// finds any document in 4.5 bytes for each.

#include <cstdint>

#include "data/storage/file_set.hpp"

namespace stoker::documents {

/// `kFiles` has a record of the source's own for each group.
enum Table : std::uint8_t { kFiles = FileSet::kTables, kMarks };

/// The column that holds a document.
Column tokens_column(DType dtype);

/// Stores every document's length, and the marks.
void set_lengths(IndexBuilder& index, Spill<std::int32_t> lengths, const Advance& advance);

struct TokenRange {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
};

/// Where a document is among the tokens of its file, given the tokens in all the files before that
/// one. Throws IoFault.
TokenRange range_of(const Index& index, std::int64_t sample, std::uint64_t tokens_before);

}  // namespace stoker::documents
