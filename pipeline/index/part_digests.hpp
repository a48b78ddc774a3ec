#pragma once

#include <cstddef>
#include <cstdint>

namespace stoker {

/// What a mixture's index records about the data of each part, for saved states.
struct PartDigests {
  /// The table of the index that has one of these for each part.
  static constexpr std::size_t kTable = 0;

  std::uint64_t fingerprint = 0;

  /// The hash from `read_few_excerpts` of the built-in source that the part reads, or 0 if it reads
  /// the user's.
  std::uint64_t few_excerpts = 0;

  /// As in `IndexDigests`. Among too many parts to read that much of, it is 0 for those that have
  /// none of the user's code.
  std::uint64_t content = 0;
};

}  // namespace stoker
