#include "pipeline/order/shape_order.hpp"

#include "base/system/log.hpp"
#include "base/text/text.hpp"
#include "pipeline/order/shape_batcher.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

/// `discard` drops other samples in each epoch, but those of a small group in every one.
void warn_of_unseen(std::span<const std::int64_t> totals, std::int64_t stride) {
  std::int64_t groups = 0;
  std::int64_t samples = 0;
  for (const std::int64_t total : totals) {
    if (total == 0 || total >= stride) continue;
    ++groups;
    samples += total;
  }
  if (groups == 0) return;
  log::warn(fmt::format(
      R"(last_batch is "discard", so no epoch has the {} samples in {} groups of batch_shapes )"
      "that cannot fill a step (set batch_shapes.min_samples to {} to have them join others)",
      samples, groups, stride));
}

}  // namespace

Order make_shape_order(const PipelineSpec& spec, const Index& index, const Subset& subset,
                       Order order, const FixedBatcher::Settings& batching) {
  if (subset.size() > ShapeBatcher::kMostPositions) {
    throw PipelineError(fmt::format("batch_shapes: {} samples are more than the limit of {}",
                                    subset.size(), ShapeBatcher::kMostPositions));
  }
  const auto groups = index.table<GroupNumber>(ShapeTables::kGroups);
  std::vector<std::int64_t> totals(ShapeGroups(spec.order.batch_shapes.value()).size());
  Hash members;
  subset.for_each([&](std::int64_t sample) {
    ++totals.at(groups[to_size(sample)]);
    members.add(groups[to_size(sample)]);
  });
  order.identity.batch_shapes =
      fmt::format("{} groups, members {:016x}", totals.size(), members.value());

  ShapeBatcher::Settings settings{batching, totals.size(), order.identity.shuffle, spec.seed};
  settings.batching.tracks = 1;
  if (spec.order.weights.empty()) settings.totals = std::move(totals);
  if (spec.last_batch == LastBatch::discard) {
    warn_of_unseen(settings.totals, batching.batch_size * batching.world);
  }
  order.batcher = std::make_shared<const ShapeBatcher>(order.sampler, groups, std::move(settings));
  return order;
}

}  // namespace stoker
