#pragma once

// Which of a source's columns are packed, and what they become.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/index/catalog.hpp"
#include "stoker/wrappers.hpp"

namespace stoker {

constexpr std::string_view kPositionIds = "position_ids";
constexpr std::string_view kSegmentIds = "segment_ids";
constexpr std::string_view kLabelsColumn = "labels";

/// The label that PyTorch's losses ignore.
constexpr int kIgnoredLabel = -100;

struct PackedColumn {
  /// As the rows have it. Its type is wider than the documents' if only that holds the padding.
  Column column;

  std::size_t from = 0;  ///< Its number in the documents.
  DType stored = DType::uint8;
  std::size_t elements = 1;   ///< At each position.
  std::uint64_t padding = 0;  ///< Eight bytes of it.

  /// The bytes that a document has for each position.
  [[nodiscard]] std::size_t stored_step() const { return elements * size_of(stored); }
};

/// Throws PipelineError about `where` for an argument that is wrong whatever the source.
void check_packed(const Packed& spec, std::string_view where);

/// Packs the spec's columns, or else those among `read` that the documents have, or else all
/// sequences. Throws PipelineError about `where`.
std::vector<PackedColumn> packed_columns(const Packed& spec, const Schema& documents,
                                         std::span<const std::string> read, std::string_view where);

/// The columns, followed by `position_ids` and `segment_ids`.
Schema schema_of_rows(std::span<const PackedColumn> columns);

/// Covers the arguments that decide which documents share a row.
std::uint64_t hash_of_packing(const Packed& spec);

}  // namespace stoker
