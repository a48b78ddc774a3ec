#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "loader/streams/drawn/bookmark.hpp"
#include "loader/streams/drawn/item_buffer.hpp"
#include "pipeline/order/stream/buffer_shuffle.hpp"
#include "pipeline/order/stream/stream_batcher.hpp"
#include "stoker/options.hpp"

namespace stoker {

/// How many items a step takes from one rank's stream, and how many are shuffled together.
struct DrawnSizes {
  DrawnSizes(const PipelineSpec& spec, const Shard& shard, DrawnRanks ranks);

  /// The pass for an epoch, from its start.
  [[nodiscard]] ItemQueue::Pass pass(std::int64_t epoch) const;

  /// The most items that are held at once by a loader with so many batches.
  [[nodiscard]] std::int64_t most_items(std::int64_t buffers) const;

  int sharers;  ///< The ranks that draw this same stream.
  std::int64_t stride;
  std::int64_t window;
};

/// Plans steps from the items that have been drawn, and tells the buffer which to draw and to keep.
///
/// A *turn* is a place in the pass after shuffling. An epoch begins at turn 0, unless the pass goes
/// on over epochs: then it begins after the last batch that the caller took, so that no item which
/// was drawn ahead is lost. Only the epoch of the last `seek` is planned.
class DrawnBatcher final : public StreamBatcher {
 public:
  /// The buffer has begun the pass for epoch 0.
  DrawnBatcher(const PipelineSpec& spec, const Shard& shard, std::shared_ptr<ItemBuffer> items);

  void seek(Cursor cursor, const std::string& snapshots);

  /// The caller has taken the oldest step that was planned.
  void on_taken() const;

  void admit(const State& state) const override;
  [[nodiscard]] bool is_known(Cursor cursor) const override;
  [[nodiscard]] Step step(Cursor cursor) const override;

 private:
  /// Where the pass is. The mutex guards it.
  struct Run {
    std::int64_t pass_epoch = 0;
    std::optional<std::int64_t> epoch{};  ///< Whose steps are being planned.
    std::int64_t taken = 0;               ///< The turn after the last step that the caller took.
    std::deque<std::int64_t> planned{};   ///< Likewise, for each step since.
    bool is_fresh = true;                 ///< The caller has taken nothing from the pass.

    [[nodiscard]] std::int64_t turn() const { return planned.empty() ? taken : planned.back(); }
  };

  [[nodiscard]] Bookmark bookmark_of(Cursor cursor, const std::string& snapshots) const;
  void begin_pass(ItemQueue::Pass pass, std::int64_t turn) const;
  void set_bounds() const;
  [[nodiscard]] std::int64_t needed_for(std::int64_t turn) const;
  Step plan_near_end(Cursor cursor, const ItemQueue::Mark& end, std::int64_t& turn) const;
  Step plan_rows(Cursor cursor, std::int64_t length, std::int64_t& turn) const;
  [[nodiscard]] std::string problem_with_end(Cursor cursor, std::int64_t length) const;

  std::shared_ptr<ItemBuffer> items_;
  Shard shard_;
  DrawnSizes sizes_;
  Bookmark owner_;  ///< Only its rank and world are set.
  LastBatch last_batch_;
  WindowShuffle shuffle_;

  mutable std::mutex mutex_;
  mutable Run run_;
};

}  // namespace stoker
