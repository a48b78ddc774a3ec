#include "pipeline/order/order.hpp"

#include <algorithm>

#include "base/system/log.hpp"
#include "base/text/text.hpp"
#include "pipeline/order/fixed_batcher.hpp"
#include "pipeline/order/mixture/mixture_order.hpp"
#include "pipeline/order/sample_filter.hpp"
#include "pipeline/order/shape_order.hpp"
#include "pipeline/order/token_batcher.hpp"
#include "pipeline/spec/mixture_spec.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

void leave_out_faults(const PipelineSpec& spec, const Index& index, const SampleFilter& filter,
                      Subset& subset) {
  const bool all_alike = !filter.weights && (!filter.tokens || !filter.tokens->varies());
  if (all_alike && filter.fault(subset.at(0)).empty()) return;
  std::vector<std::int64_t> faulty;
  std::int64_t member = 0;
  subset.for_each([&](std::int64_t sample) {
    if (!filter.fault(sample).empty()) faulty.push_back(member);
    ++member;
  });
  if (faulty.empty()) return;

  const std::int64_t first = subset.at(faulty.front());
  const std::int64_t bad = std::ssize(faulty);
  const std::string problem = fmt::format("{}: {}; {} of the {} samples cannot be used",
                                          index.location(first), filter.fault(first), bad, member);
  if (bad == member) throw PipelineError(problem);
  if (spec.on_error == OnError::raise) {
    throw PipelineError(problem + R"( (set on_error to "replace" to leave them out))");
  }
  if (bad > kFreeErrors &&
      static_cast<double>(bad) > spec.max_error_rate * static_cast<double>(member)) {
    throw PipelineError(
        fmt::format("{}, more than the max_error_rate of {} (`stoker check` lists them)", problem,
                    spec.max_error_rate));
  }
  log::warn(problem + ", and no epoch has them");
  subset.leave_out(std::move(faulty));
}

/// A larger window holds more batches and so needs less padding, but takes longer to plan.
std::int64_t window_of(const TokenBudget& budget) {
  return budget.window.value_or(std::clamp<std::int64_t>(8 * budget.max, 1 << 17, 1 << 20));
}

struct LengthSummary {
  std::int64_t least_tokens;  ///< The fewest tokens that any sample takes.
  Hash widths{};              ///< Goes into the state, to detect a change of lengths.
};

LengthSummary summarize_lengths(const TokenCount& count, const Subset& subset) {
  LengthSummary found{count.max()};
  for (const TokenCount::Counted& field : count.fields()) {
    found.widths.add(field.joined ? 1U : 0U).add(to_size(field.fixed));
  }
  const auto add = [&](std::int64_t sample) {
    found.least_tokens = std::min(found.least_tokens, count.alone(sample));
    for (const TokenCount::Counted& field : count.fields()) {
      found.widths.add(to_size(TokenCount::width(field, sample)));
    }
  };
  count.varies() ? subset.for_each(add) : add(subset.at(0));
  return found;
}

}  // namespace

Order make_order(const PipelineSpec& spec, const Index& index, int rank, int world) {
  const OrderSpec& order = spec.order;
  if (order.steps) {
    throw PipelineError(
        "steps: only a stream has steps, since this source's length decides them; use a subset, or "
        "leave the loop early");
  }
  if (order.buffer) {
    throw PipelineError(
        "shuffle.buffer: only a stream needs a buffer; set shuffle to true to shuffle all of this "
        "source");
  }
  if (const auto mixture = mixture_in(spec.source)) {
    return make_mixture_order(spec, *mixture, index, rank, world);
  }
  const SampleFilter filter(spec, index);
  const auto subset = std::make_shared<Subset>(order.subset, index.size());
  leave_out_faults(spec, index, filter, *subset);

  // Weights imply shuffling. In the source's order they would balance an epoch, but not a batch.
  const bool shuffle = order.shuffle || filter.weights.has_value();
  State identity{.seed = spec.seed,
                 .shuffle = shuffle,
                 .samples = index.size(),
                 .fingerprint = fmt::format("{:016x}", index.fingerprint()),
                 .block = order.block,
                 .subset = subset->identity(),
                 .content = fmt::format("{:016x}", index.content()),
                 .window = order.window.value_or(0)};
  Sampler::Settings sampling{subset, shuffle, spec.seed, order.block};
  sampling.window = identity.window;
  if (filter.weights) {
    sampling.weight_ends = std::make_shared<std::vector<double>>(filter.weights->ends(*subset));
    identity.weights = filter.weights->identity();
  }
  if (order.block > 1 && !order.window && order.block >= subset->size()) {
    log::warn(fmt::format("shuffle.block is {}, so the {} samples are one block, and stay in order",
                          order.block, subset->size()));
  }
  const Sampler sampler(std::move(sampling));
  if (!filter.tokens) {
    const FixedBatcher::Settings batching{sampler.size(), spec.batch_size, spec.last_batch,
                                          rank,           world,           sampler.tracks()};
    if (order.batch_shapes)
      return make_shape_order(spec, index, *subset, {sampler, {}, identity}, batching);
    return {sampler, std::make_shared<const FixedBatcher>(batching), identity};
  }

  const TokenBudget& budget = *order.batch_tokens;
  const std::int64_t window = window_of(budget);
  const LengthSummary found = summarize_lengths(*filter.tokens, *subset);
  identity.batch_tokens =
      fmt::format("max {}, window {}, lengths {:016x}", budget.max, window, found.widths.value());
  const std::int64_t most_rows =
      std::min({budget.max / found.least_tokens, window, sampler.size()});
  const TokenBatcher::Settings token_settings{.window = window,
                                              .most_rows = most_rows,
                                              .shuffle = shuffle,
                                              .seed = spec.seed,
                                              .discard = spec.last_batch == LastBatch::discard,
                                              .rank = rank,
                                              .world = world};
  return {sampler, std::make_shared<const TokenBatcher>(sampler, *filter.tokens, token_settings),
          identity};
}

Order make_requested_order(const PipelineSpec& spec, const Index& index) {
  Order order = make_order(spec, index, 0, 1);
  if (!order.part_starts.empty()) {
    throw PipelineError("on_request: the requests choose the samples, so a mixture could not");
  }
  const State& own = order.identity;
  if (own.shuffle || !own.subset.empty() || spec.order.batch_tokens || spec.order.batch_shapes ||
      spec.last_batch != LastBatch::keep) {
    throw PipelineError(
        "on_request: the requests choose the samples, so the pipeline cannot have shuffle, subset, "
        "weights, batch_tokens, batch_shapes or last_batch");
  }
  order.requests = std::make_shared<RequestedBatcher>(index.size(), spec.batch_size);
  order.batcher = order.requests;
  return order;
}

}  // namespace stoker
