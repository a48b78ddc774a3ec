#pragma once

// Compiles, draws and runs the ops over a whole batch.

#include <functional>
#include <vector>

#include "pipeline/pixels/mix.hpp"
#include "pipeline/plan/plan.hpp"

namespace stoker {

/// Adds the batch ops to a plan, and turns its labels into probabilities. `classes` is the number
/// of classes that the source names. Throws PipelineError.
void add_batch_ops(const PipelineSpec& spec, std::size_t classes, Plan& plan);

/// A field's tensor in one batch.
struct PlacedRows {
  std::size_t offset = 0;
  TensorType row;
};

/// Draws the mixes of the batch whose first row is at `place`. `rows` leaves out the padding rows.
std::vector<Mix> draw_mixes(const Plan& plan, Place place, const RowSet& rows,
                            const std::function<PlacedRows(std::size_t field)>& find);

/// Runs a mix on the CPU.
void run_mix(const Mix& mix, std::uint8_t* buffer);

}  // namespace stoker
