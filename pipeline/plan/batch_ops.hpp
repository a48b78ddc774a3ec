#pragma once

// `mixup`, `cutmix` and `one_of`.

#include <functional>
#include <vector>

#include "pipeline/pixels/mix.hpp"
#include "pipeline/plan/plan.hpp"

namespace stoker {

/// Checks the batch ops against a plan's fields, and makes its labels soft. `classes` is how many
/// the source names. Throws PipelineError.
void add_batch_ops(const PipelineSpec& spec, std::size_t classes, Plan& plan);

/// A field's tensor in one batch.
struct PlacedRows {
  std::size_t offset = 0;
  TensorType row;
};

/// Draws what happens to the batch whose first row has this place. `rows` are not padding rows.
std::vector<Mix> draw_mixes(const Plan& plan, Place place, const RowSet& rows,
                            const std::function<PlacedRows(std::size_t field)>& find);

/// Runs a mix on the CPU.
void run_mix(const Mix& mix, std::uint8_t* buffer);

}  // namespace stoker
