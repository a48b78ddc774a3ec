#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/events/event_loop.hpp"
#include "pipeline/index/index.hpp"
#include "pipeline/order/batcher.hpp"
#include "pipeline/spec/pipeline_spec.hpp"
#include "stoker/options.hpp"
#include "workers/pool/feed.hpp"

namespace stoker {

/// Has a stream's items drawn ahead of the batches that need them, and kept until those batches are
/// delivered. Its batcher plans a step only from items that are known to exist, so for the rest of
/// the loader a stream is a source like any other. It lives on the loader's thread.
class Supply {
 public:
  /// All of these outlive the supply.
  struct Context {
    EventLoop& loop;
    Feed& feed;
    const PipelineSpec& spec;
    const Index& index;
    const Options& options;

    /// Call it from the event loop when more steps may be known. It calls `follow`.
    std::function<void()> wake;
  };

  Supply() = default;
  Supply(const Supply&) = delete;
  Supply& operator=(const Supply&) = delete;
  virtual ~Supply() = default;

  [[nodiscard]] virtual std::shared_ptr<const Batcher> batcher() const = 0;

  /// Every batch has been dropped, and the next is at this cursor. `snapshots` are those of a state
  /// that the batcher has admitted, or empty. A new supply is at the start of epoch 0.
  virtual void seek(Cursor cursor, const std::string& snapshots) = 0;

  /// The items before `undelivered` will not be read again, and `unopened` is the next step to
  /// plan. It is called often, also when neither has moved.
  virtual void follow(Cursor undelivered, Cursor unopened) = 0;

  /// Splits a task among the workers that hold its items. By default any worker can read any item.
  [[nodiscard]] virtual std::vector<Task> assign(Task task) const { return {std::move(task)}; }
};

/// For an index that is a stream's. Throws PipelineError for what a stream can't do.
std::unique_ptr<Supply> make_supply(const Supply::Context& context);

}  // namespace stoker
