#pragma once

// The index of a packed source. It holds the documents' index and the plan of the rows. A large
// plan is in the cache, where the index refers to it.

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "data/listings/derived_arrays.hpp"
#include "pipeline/index/index.hpp"
#include "pipeline/packing/packed_columns.hpp"
#include "pipeline/packing/row_plan.hpp"

namespace stoker {

/// Whether the documents' index has the lengths that a plan needs.
bool has_lengths_to_pack(const Index& documents, std::span<const PackedColumn> columns);

struct DocumentsToPack {
  const Packed& spec;
  std::string_view where;
  const Index& documents;
  std::span<const PackedColumn> columns;

  /// The documents' lengths depend only on files, so the index's digests vouch for them.
  bool is_stored = false;
};

/// Plans the rows, unless the cache has their plan, and returns their index. `surveyed` has the
/// documents' lengths if their own index does not. Throws PipelineError.
std::vector<std::uint8_t> list_rows(const DocumentsToPack& input,
                                    std::span<const std::int32_t> surveyed,
                                    const std::function<void()>& alive);

/// The plan in an index that `list_rows` made. The spec and the index must outlive it.
class OpenRowPlan {
 public:
  /// `alive` is called while a plan that the cache has lost is made again. Throws IoFault.
  OpenRowPlan(const Packed& spec, const Index& index, std::span<const PackedColumn> columns,
              const std::function<void()>& alive);
  OpenRowPlan(const OpenRowPlan&) = delete;
  OpenRowPlan& operator=(const OpenRowPlan&) = delete;
  ~OpenRowPlan() = default;

  [[nodiscard]] const RowPlan& plan() const { return plan_.value(); }

 private:
  std::optional<DerivedArrays> arrays_;
  std::optional<RowPlan> plan_;
};

}  // namespace stoker
