#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "loader/streams/drawn/producer.hpp"
#include "shm/item_store.hpp"
#include "stoker/item_queue.hpp"

namespace stoker {

/// Holds the items of the current pass in shared memory, from when they are drawn until the caller
/// has their batch. It is thread-safe, and only the drawing thread ever waits for room.
///
/// Large values that are lent are copied by threads of its own. One core cannot copy photos as fast
/// as a GPU decodes them, and Python's lock should not be held meanwhile.
///
/// Invariant: `items_` holds the items from `first_` on, and workers can read those before
/// `ready_`.
class ItemBuffer final : public ItemQueue {
 public:
  /// What is known of the pass.
  struct Progress {
    std::int64_t ready = 0;  ///< With those that were skipped.
    std::optional<Mark> end{};
    std::exception_ptr failure{};

    [[nodiscard]] bool is_over() const { return end || failure; }
  };

  /// In items of the pass.
  struct Bounds {
    std::int64_t kept = 0;    ///< Those before this are done with.
    std::int64_t needed = 0;  ///< The caller's next batch needs so many, however large they are.
    std::int64_t wanted = 0;  ///< So many may be drawn, as far as the budget of bytes goes.
  };

  /// Without a producer, a binding draws.
  explicit ItemBuffer(DrawnRanks ranks, std::unique_ptr<Producer> producer = {})
      : ranks_(ranks), producer_(std::move(producer)) {}
  ~ItemBuffer() override { close(); }

  // The drawing thread.
  std::optional<Pass> next_pass() override;
  void describe(const Traits& traits) override;
  void mark(Mark mark) override;
  bool put(std::span<const Value> values) override;
  bool wait_for_room() override;
  [[nodiscard]] bool is_wanted() const override;
  [[nodiscard]] std::int64_t copied() const override;
  void end(Mark end) override;
  void fail(std::exception_ptr error) override;
  void close() override;

  // The loader.

  /// Makes the store, and returns its descriptor. Throws Error if another loader has done so.
  int open(std::size_t bytes, std::int64_t most_items);

  std::unique_ptr<Producer> take_producer() { return std::move(producer_); }

  /// Drops all the items, and asks the drawing thread for this pass. Until `set_bounds`, it draws
  /// only one item, so that a loader which is never used takes no more from its stream.
  void begin(Pass pass);
  void set_bounds(Bounds bounds);

  /// `wake` is called under the lock, from any thread. Null disconnects.
  void connect(std::function<void()> wake);

  /// Unless `count` items are ready or the pass is over, `wake` will be called when that is so.
  Progress progress(std::int64_t count);

  /// Waits briefly for the pass's first item, or its end.
  Progress first_progress();

  /// The last mark that is not after this item. Asking forgets those before it.
  std::optional<Mark> mark_for(std::int64_t item);

  /// They never change once an item is ready.
  [[nodiscard]] const Traits& traits() const { return traits_; }
  [[nodiscard]] DrawnRanks ranks() const { return ranks_; }

 private:
  struct Item {
    MutableBytes block;
    std::uint64_t bytes_before;  ///< Of all the items that were ever put.
    std::int64_t put;            ///< How many calls of `put` came before.
    int copies_left;
  };

  struct Copy {
    Item* item;
    Bytes from;
    std::uint8_t* to;
  };

  [[nodiscard]] bool takes_items() const { return !closed_ && !is_abandoned_; }
  [[nodiscard]] std::int64_t drawn() const { return first_ + std::ssize(items_); }
  [[nodiscard]] bool has_room() const;
  [[nodiscard]] Progress known() const;
  MutableBytes allocate(std::size_t size);
  void copy_until_closed();
  void publish();
  void stop_copies(std::unique_lock<std::mutex>& lock);
  void drop_before(std::int64_t item);

  DrawnRanks ranks_;
  std::unique_ptr<Producer> producer_;
  mutable std::mutex mutex_;
  std::condition_variable for_drawer_;
  std::condition_variable for_copiers_;
  std::condition_variable for_loader_;
  bool closed_ = false;

  std::optional<ItemStore> store_;
  std::size_t store_bytes_ = 0;
  std::int64_t most_items_ = 0;
  Traits traits_;
  std::optional<Pass> request_;  ///< Until the drawing thread takes it.
  bool is_abandoned_ = true;     ///< The pass that the drawing thread has.

  std::deque<Item> items_;
  std::int64_t first_ = 0;
  std::int64_t ready_ = 0;
  std::int64_t puts_ = 0;
  std::uint64_t bytes_put_ = 0;
  std::optional<Mark> resumed_from_;
  std::deque<Mark> marks_;
  std::optional<Mark> end_;
  std::exception_ptr failure_;
  Bounds bounds_;

  std::deque<Copy> copies_;
  int copying_ = 0;
  std::vector<std::thread> copiers_;

  std::function<void()> wake_;
  std::optional<std::int64_t> wake_at_;
};

}  // namespace stoker
