#include "pipeline/order/stream/stream_order.hpp"

#include <utility>

#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "pipeline/order/stream/buffer_shuffle.hpp"
#include "pipeline/order/subset.hpp"

namespace stoker {

void require_streamable(const PipelineSpec& spec) {
  const OrderSpec& order = spec.order;
  if (!order.weights.empty()) {
    refuse("weights",
           "a stream's items come once and in order, so they can't be drawn by weight; repeat or "
           "skip items in the stream itself");
  }
  if (!order.subset.empty()) {
    refuse("subset",
           "a stream has no indices to choose from; skip items in the stream itself, or set steps "
           "to take only its first batches");
  }
  if (order.batch_tokens) {
    refuse("batch_tokens",
           "a token budget sorts samples by lengths that a stream does not know before they are "
           "read; use a batch size, and pack or group the sequences in the stream itself");
  }
  if (spec.last_batch == LastBatch::rollover) {
    refuse(
        "last_batch",
        R"("rollover" needs the samples of an earlier epoch, and a stream's are gone; use "keep", )"
        R"("discard" or "pad", or an endless stream with steps)");
  }
  if (order.block != 1 || order.window) {
    refuse("shuffle.block",
           R"(a stream can't jump between blocks; shuffle it through a buffer, as {"buffer": N})");
  }
}

Order make_stream_order(const PipelineSpec& spec, const Index& index,
                        std::shared_ptr<const Batcher> batcher) {
  const State identity{.seed = spec.seed,
                       .shuffle = spec.order.shuffle,
                       .fingerprint = fmt::format("{:016x}", index.fingerprint()),
                       .lanes = index.catalog().lanes,
                       .buffer = shuffle_buffer(spec)};
  return {Sampler({std::make_shared<Subset>(SubsetSpec(), 1)}), std::move(batcher), identity};
}

}  // namespace stoker
