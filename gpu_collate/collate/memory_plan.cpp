#include "gpu_collate/collate/memory_plan.hpp"

#include <algorithm>

#include "base/text/text.hpp"
#include "gpu_collate/collate/sub_batch.hpp"
#include "shm/ring_layout.hpp"
#include "stoker/errors.hpp"

namespace stoker::gpu {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;
constexpr std::size_t kSubBatchBytes = 96 * kMiB;
constexpr std::size_t kWorkspaceBytes = 320 * kMiB;
constexpr std::size_t kLeastWorkspaceBytes = 4 * kMiB;
constexpr std::size_t kBuffersIfBatchesVary = 832 * kMiB;
constexpr std::size_t kCanvasesBytes = 64 * kMiB;
constexpr std::size_t kStagingBytes = 128 * kMiB;

/// Each thread block of the effects kernel uses one canvas, and no GPU runs more blocks than this
/// at once.
constexpr std::size_t kMostCanvases = 512;

/// The sub-batches and the workspace above hold a batch of this many photos, which then takes one
/// round of launches. They grow with a larger batch, up to a limit.
constexpr std::size_t kUsualPhotos = 256;
constexpr std::size_t kMostPhotos = 2048;

/// An image that ends with fewer pixels is likely to be a small file, and counts for less.
constexpr std::size_t kPhotoPixels = std::size_t{128} * 128;

/// A large picture of varying shape counts as one photo for each so many of its pixels. Two batches
/// of them can then be decoded side by side, from files with four times those pixels.
constexpr std::size_t kPixelsForPhoto = 32768;

/// The pixels in each of a field's images, unless that depends on the sample.
std::optional<std::size_t> fixed_pixels(const FieldPlan& field) {
  const auto& sides = field.type.shape->extents;
  if (sides[0] == kVaries || sides[1] == kVaries) return std::nullopt;
  return to_size(sides[0]) * to_size(sides[1]);
}

std::size_t photos_in(const Plan& plan, const BackendSettings& settings) {
  const std::size_t rows = settings.rows;
  std::size_t pixels = 0;
  for (const FieldPlan& field : plan.fields) {
    if (!field.image) continue;
    pixels = std::max(pixels, fixed_pixels(field).value_or(kPhotoPixels));
  }
  const std::size_t photos = std::max(rows * std::min(pixels, kPhotoPixels) / kPhotoPixels,
                                      rows * (settings.picture_pixels / kPixelsForPhoto));
  return std::clamp(photos, kUsualPhotos, kMostPhotos);
}

/// The canvas of the largest image whose effects may be left to the back end.
std::size_t largest_canvas(const Plan& plan) {
  std::size_t largest = 0;
  for (const FieldPlan& field : plan.fields) {
    if (!field.image) continue;
    const ImageSteps& steps = *field.image;
    std::size_t pixels = fixed_pixels(field).value_or(kMostPixelsLeft);
    if (steps.effects.empty() || pixels > kMostPixelsLeft ||
        steps.most_effects > kMostEffectsLeft) {
      pixels = 0;
    }
    if (may_leave_early_effects(steps, {1, 1})) {
      pixels = std::max(pixels, to_size(steps.most_early_pixels));
    }
    largest = std::max(largest, canvas_bytes(pixels * to_size(field.format.channels), steps.blurs));
  }
  return largest;
}

/// Room for as many canvases as fit in a sixteenth of the budget, but at least one.
std::size_t bytes_for_canvases(const Plan& plan, std::optional<std::size_t> budget) {
  const std::size_t each = largest_canvas(plan);
  const std::size_t share = std::min(kCanvasesBytes, budget.value_or(SIZE_MAX) / 16);
  return std::clamp(share, each, kMostCanvases * each);
}

/// The staging area holds at least the largest image of any field.
std::size_t least_staging_bytes(const Plan& plan) {
  std::size_t largest = 0;
  for (const FieldPlan& field : plan.fields) largest = std::max(largest, most_staging_bytes(field));
  return largest;
}

}  // namespace

MemoryPlan plan_memory(const BackendSettings& settings, const Plan& pipeline) {
  const std::size_t canvases = bytes_for_canvases(pipeline, settings.budget);
  const std::size_t staging = least_staging_bytes(pipeline);
  const std::size_t more_staging =
      std::clamp(kStagingBytes, staging, kMostPhotos * staging) - staging;
  const std::size_t buffers = to_size(settings.buffers);
  const std::size_t batch = std::max<std::size_t>(settings.batch_bytes, 1);
  const std::size_t least_sub_batch =
      SubBatch::kItemBytes + SubBatch::bytes_for(settings.slot_bytes, kMaxRecords);
  const std::size_t photos = photos_in(pipeline, settings);
  const std::size_t best_sub_batch =
      std::max(least_sub_batch, kSubBatchBytes / kUsualPhotos * photos);
  const DecodeMode decoding = pipeline.has_images() ? settings.decoding : DecodeMode::workers;
  const std::size_t best_workspace =
      decoding == DecodeMode::workers ? 0 : kWorkspaceBytes / kUsualPhotos * photos;
  const std::size_t least_workspace = decoding == DecodeMode::gpu ? kLeastWorkspaceBytes : 0;
  const std::size_t least = (kSubBatches * least_sub_batch) + least_workspace + canvases + staging;
  const std::size_t best =
      (kSubBatches * best_sub_batch) + best_workspace + canvases + staging + more_staging;

  const std::size_t for_varying =
      settings.batches_vary ? kBuffersIfBatchesVary + (buffers * settings.picture_bytes) : 0;
  const std::size_t budget = settings.budget.value_or((buffers * batch) + best + for_varying);
  if (budget < (buffers * batch) + least) {
    throw PipelineError(fmt::format(
        "gpu_memory: {} cannot hold {} batches of {} and {} of scratch; raise it, or lower "
        "prefetch",
        format_bytes(budget), buffers, format_bytes(batch), format_bytes(least)));
  }
  const std::size_t spare = budget - (buffers * batch);
  const std::size_t scratch = std::clamp(settings.batches_vary ? spare / 2 : spare, least, best);

  // Staging gets a quarter of what is over the minimum, or more if nothing else lacks any. The
  // workspace gets two thirds of the rest, and all that sub-batches can't use.
  MemoryPlan plan{batch};
  plan.staging = staging + std::max(std::min(more_staging, (scratch - least) / 4),
                                    more_staging - std::min(more_staging, best - scratch));
  const std::size_t extra = scratch - least - (plan.staging - staging);
  const std::size_t share = std::min(best_workspace - least_workspace, extra / 3 * 2);
  plan.sub_batch = std::min(best_sub_batch, least_sub_batch + ((extra - share) / kSubBatches));
  plan.canvases = canvases;
  plan.workspace = scratch - canvases - plan.staging - (kSubBatches * plan.sub_batch);
  if (plan.workspace < kLeastWorkspaceBytes) plan.workspace = 0;
  if (settings.batches_vary) plan.buffer = (budget - scratch) / buffers;
  return plan;
}

}  // namespace stoker::gpu
