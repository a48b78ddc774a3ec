#include "gpu_collate/memory_plan.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "gpu_collate/sub_batch.hpp"
#include "shm/ring_layout.hpp"
#include "stoker/errors.hpp"

namespace stoker::gpu {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;
constexpr std::size_t kSubBatchBytes = 96 * kMiB;
constexpr std::size_t kWorkspaceBytes = 320 * kMiB;
constexpr std::size_t kLeastWorkspaceBytes = 4 * kMiB;
constexpr std::size_t kBuffersIfBatchesVary = 832 * kMiB;

}  // namespace

MemoryPlan plan_memory(const BackendSettings& settings) {
  const std::size_t buffers = to_size(settings.buffers);
  const std::size_t batch = std::max<std::size_t>(settings.batch_bytes, 1);
  const std::size_t least_sub_batch =
      SubBatch::kItemBytes + SubBatch::bytes_for(settings.slot_bytes, kMaxRecords);
  const std::size_t best_sub_batch = std::max(least_sub_batch, kSubBatchBytes);
  const std::size_t best_workspace = settings.jpeg == JpegMode::workers ? 0 : kWorkspaceBytes;
  const std::size_t least_workspace = settings.jpeg == JpegMode::gpu ? kLeastWorkspaceBytes : 0;
  const std::size_t least = (kSubBatches * least_sub_batch) + least_workspace;
  const std::size_t best = (kSubBatches * best_sub_batch) + best_workspace;

  const std::size_t budget = settings.budget.value_or(
      (buffers * batch) + best + (settings.batches_vary ? kBuffersIfBatchesVary : 0));
  if (budget < (buffers * batch) + least) {
    throw PipelineError(fmt::format(
        "gpu_memory: {} cannot hold {} batches of {} and {} of scratch; raise it, or lower "
        "prefetch",
        format_bytes(budget), buffers, format_bytes(batch), format_bytes(least)));
  }
  const std::size_t spare = budget - (buffers * batch);
  const std::size_t scratch = std::clamp(settings.batches_vary ? spare / 2 : spare, least, best);

  // Past its least, the workspace gets two thirds, and whatever the sub-batches have no use for.
  MemoryPlan plan{batch};
  const std::size_t extra = scratch - least;
  const std::size_t share = std::min(best_workspace - least_workspace, extra / 3 * 2);
  plan.sub_batch = std::min(best_sub_batch, least_sub_batch + ((extra - share) / kSubBatches));
  plan.workspace = scratch - (kSubBatches * plan.sub_batch);
  if (plan.workspace < kLeastWorkspaceBytes) plan.workspace = 0;
  if (settings.batches_vary) plan.buffer = (budget - scratch) / buffers;
  return plan;
}

}  // namespace stoker::gpu
