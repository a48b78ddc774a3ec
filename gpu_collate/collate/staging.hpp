#pragma once

// The work that comes before an image's last pass: its early effects, and its frame. Both use the
// same kernels as the rest of collation, with an area of scratch memory for what lies between them.

#include <vector>

#include "gpu_collate/collate/work.hpp"
#include "pipeline/plan/backend.hpp"
#include "pipeline/plan/plan.hpp"

namespace stoker::gpu {

/// Some images, and the effects of one after another. The jobs do not point to those yet.
struct EffectJobs {
  std::vector<EffectJob> items;
  Effects effects;

  /// Effects are drawn here, so that no kernel has to trust a worker about them. Returns how many
  /// the image gets. `pixels` is also its output.
  std::size_t add(std::span<const EffectStep> steps, Extent size, Place place,
                  std::uint8_t* pixels);
};

/// Images of one field that fit in the staging area together. Each list takes one launch, in this
/// order, and then the next round may use the same memory.
struct Round {
  std::vector<ImageItem> trims;  ///< Decoders pad the rows of their output, and effects allow none.
  EffectJobs early;
  std::vector<ImageItem> frames;
  std::vector<ImageItem> images;
  std::size_t used = 0;  ///< Of the staging area.
};

/// The most of the staging area that one image of this field can need.
std::size_t most_staging_bytes(const FieldPlan& field);

/// Adds an image's last pass to the last round, or to a new one, together with the work before it.
/// `image.in` is what was decoded. Returns the number of its early effects.
std::size_t stage_image(const ImageSteps& steps, const Piece& piece, ImageItem image,
                        MutableBytes staging, std::vector<Round>& rounds);

}  // namespace stoker::gpu
