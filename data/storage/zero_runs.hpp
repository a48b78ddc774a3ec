#pragma once

// Detects files that were allocated at full size and not filled, as by an interrupted download.
// Arrays have no checksums, so this is a heuristic: a few long runs of zeros are suspect if the
// rest of the data has nothing like them.

#include <cstdint>
#include <vector>

#include "data/storage/data_file.hpp"

namespace stoker {

/// What the rows of a column are.
enum class RowKind : std::uint8_t {
  array,
  label,  ///< One number each. If they are sorted, class 0 is a run of zeros.
  token,  ///< One token each. Long runs of zeros are suspect, unless padding makes many.
};

/// A column's bytes in one file.
struct StoredRows {
  DataFile file;
  std::uint64_t offset = 0;
  std::uint64_t rows = 0;
  std::uint64_t row_bytes = 0;
};

/// While it lives, a source that this thread lists is one of several that count together as many
/// files.
class SharedZeroChecks {
 public:
  explicit SharedZeroChecks(std::size_t sources);
  SharedZeroChecks(const SharedZeroChecks&) = delete;
  SharedZeroChecks& operator=(const SharedZeroChecks&) = delete;
  ~SharedZeroChecks();
};

/// Looks at up to 256 evenly spread pages of each file, and fewer if there are many files. Notes
/// what looks like such a run as the suspicion "zeros". Throws PipelineError.
void look_for_zero_runs(std::string_view key, const std::vector<StoredRows>& column, RowKind kind,
                        const Advance& advance, Omissions& omissions);

}  // namespace stoker
