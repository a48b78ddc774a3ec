#include "loader/streams/drawn/drawing.hpp"

#include <utility>

#include "base/system/clock.hpp"
#include "base/system/log.hpp"
#include "base/text/json.hpp"
#include "loader/streams/drawn/drawn_batcher.hpp"
#include "loader/streams/drawn/piped_tar.hpp"
#include "pipeline/order/stream/stream_order.hpp"
#include "stoker/errors.hpp"
#include "workers/launch.hpp"
#include "workers/user/drawn_source.hpp"

namespace stoker {
namespace {

constexpr std::int64_t kMostItemsHeld = std::int64_t{1} << 27;
constexpr double kSilentWaitSeconds = 10;

/// It stops at a mixture, none of whose parts can be a stream.
SourceSpec innermost_source(SourceSpec source) {
  while (is_wrapper(source) && !std::holds_alternative<Mixture>(source)) {
    source = inner_sources(source).front();
  }
  return source;
}

bool is_drawn_items(const SourceSpec& source) {
  const auto* const own = std::get_if<UserSpec>(&source);
  return own != nullptr && own->name == Drawn::name;
}

/// Puts `items` in the place of the innermost source.
Description around_items(SourceSpec source, const StoredItems& items) {
  return std::visit(
      [&]<class Spec>(Spec& one) -> Description {
        if constexpr (requires { one.source; }) {
          one.source = around_items(source_of(one.source), items);
          return one;
        } else {
          return items;
        }
      },
      source);
}

void require_drawable(const PipelineSpec& spec, const Options& options, DrawnRanks ranks) {
  require_streamable(spec);
  if (!options.daemon.empty()) {
    refuse("daemon",
           "the daemon cannot reach a stream that this process draws; leave the option out");
  }
  if (options.shard.world > 1 && ranks == DrawnRanks::own && !spec.order.steps) {
    refuse(
        "steps",
        "each rank draws its own stream, so the ranks could run out at different steps and hang; "
        "set the pipeline's steps, or if every rank draws the same items, have them shared out "
        R"(with Drawn(iterable, ranks="same"))");
  }
}

class DrawnSupply final : public Supply {
 public:
  explicit DrawnSupply(const Context& context)
      : items_(std::dynamic_pointer_cast<ItemBuffer>(context.options.items)),
        batcher_(std::make_shared<DrawnBatcher>(context.spec, context.options.shard, items_)) {
    items_->connect([&loop = context.loop, wake = context.wake] { loop.post(wake); });
  }
  ~DrawnSupply() override { items_->connect(nullptr); }

  [[nodiscard]] std::shared_ptr<const Batcher> batcher() const override { return batcher_; }
  void seek(Cursor cursor, const std::string& snapshots) override {
    batcher_->seek(cursor, snapshots);
  }

  // Items are kept for longer than that: until the caller has taken their batch.
  void follow(Cursor /*undelivered*/, Cursor /*unopened*/) override {}

 private:
  std::shared_ptr<ItemBuffer> items_;
  std::shared_ptr<DrawnBatcher> batcher_;
};

}  // namespace

bool is_drawn(const PipelineSpec& spec) {
  const SourceSpec source = innermost_source(spec.source);
  return is_drawn_items(source) || is_piped_tar(source);
}

std::unique_ptr<Drawing> Drawing::start(PipelineSpec& spec, Settings& settings) {
  if ((settings.options.items != nullptr) != is_drawn_items(innermost_source(spec.source))) {
    refuse("items", "this option and the source Drawn go together, and only one of them is given");
  }
  if (!is_drawn(spec)) return nullptr;
  auto drawing = std::make_unique<Drawing>(spec, settings);
  drawing->wait_for_first_item(settings.options.interrupt);
  return drawing;
}

Drawing::Drawing(PipelineSpec& spec, Settings& settings) {
  Options& options = settings.options;
  if (!options.items) {
    const auto tar = std::get<WebDataset>(innermost_source(spec.source));
    options.items = std::make_shared<ItemBuffer>(DrawnRanks::own, open_piped_tar(tar, spec));
  }
  items_ = std::dynamic_pointer_cast<ItemBuffer>(options.items);
  if (!items_) refuse("items", "expected a queue from draw or ItemQueue::make");
  require_drawable(spec, options, items_->ranks());

  const DrawnSizes sizes(spec, options.shard, items_->ranks());
  // The smallest batches get the most buffers.
  const std::int64_t most_items =
      sizes.most_items(settings.buffers(spec.batch_size, 1, /*on_gpu=*/false));
  if (most_items > kMostItemsHeld) {
    refuse("batch_size",
           "with the shuffle buffer and prefetch, the stream would have to hold more "
           "than the limit of 134,217,728 items");
  }
  const int store = items_->open(round_up(settings.memory_limit() / 2, kRingPage), most_items);
  PoolSettings& pool = settings.pool;
  const int inherited = launch::kFirstUnused + static_cast<int>(pool.descriptors.size());
  pool.descriptors.push_back(store);
  spec.source = source_of(around_items(spec.source, {pool.workers == 0 ? store : inherited}));

  items_->begin(sizes.pass(0));
  if (auto producer = items_->take_producer()) thread_.emplace(items_, std::move(producer));
}

void Drawing::on_taken(const Batcher& batcher) {
  dynamic_cast<const DrawnBatcher&>(batcher).on_taken();
}

void Drawing::wait_for_first_item(const std::function<bool()>& interrupt) {
  const Stopwatch clock;
  for (bool has_told = false;;) {
    const ItemBuffer::Progress progress = items_->first_progress();
    if (progress.ready > 0) return;
    if (progress.failure) std::rethrow_exception(progress.failure);
    if (progress.end) {
      refuse("source",
             "the stream has no items: it is empty, or it can be read only once and is spent");
    }
    if (interrupt && interrupt()) throw Interrupted();
    if (clock.seconds() > kSilentWaitSeconds && !std::exchange(has_told, true)) {
      log::info("waiting for the stream's first item, which tells its columns");
    }
  }
}

std::unique_ptr<Supply> make_drawn_supply(const Supply::Context& context) {
  return std::make_unique<DrawnSupply>(context);
}

}  // namespace stoker
