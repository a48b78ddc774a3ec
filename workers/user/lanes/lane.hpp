#pragma once

#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <string>

#include "base/math/random.hpp"
#include "base/system/backoff.hpp"
#include "shm/lane_messages.hpp"
#include "workers/user/lanes/lending_lane.hpp"

namespace stoker {

/// One lane of a user's stream in one epoch: its iterator, and the items that it has given and that
/// may still be read.
class Lane {
 public:
  /// What the lanes of a worker share. It must outlive them.
  struct Context {
    UserStream& stream;
    std::string name;
    Hash key;                 ///< Of the random draws.
    std::int64_t window = 1;  ///< Of the shuffle. Snapshots are taken between windows.
    double timeout = 0;       ///< For how many seconds an IoFault is retried.
    std::function<void()> alive = [] {};
  };

  struct Item {
    Sample sample{};
    std::vector<Loan> loans{};
    std::exception_ptr fault{};  ///< In the place of a bad one.

    [[nodiscard]] Bytes bytes(std::size_t column) const;
  };

  Lane(const Context& context, std::int64_t epoch, std::int64_t number,
       std::optional<LaneSnapshot> from = {});

  [[nodiscard]] std::int64_t drawn() const { return progress_.drawn; }

  /// Whether it has fewer items than that, and may get more.
  [[nodiscard]] bool lacks(std::int64_t count) const {
    return drawn() < count && !progress_.ended && progress_.failure.empty();
  }

  /// Draws one item on the way to `count`, unless the lane ends or fails there.
  void draw(std::int64_t count);

  void drop_before(std::int64_t item);

  /// No more will be drawn, so the iterator can give up whatever it holds.
  void close() { iterator_.reset(); }

  /// Throws BadData or UserFault.
  [[nodiscard]] const Item& item(std::int64_t number) const;

  /// Nothing if there has been no `draw` since the last call.
  std::optional<LaneProgress> take_progress();

 private:
  /// Nothing at the end. It replays a new iterator up to `drawn()` first.
  std::optional<Item> next_item(std::int64_t count);
  std::optional<Item> call_next(std::int64_t item, std::int64_t until);
  void save();
  [[nodiscard]] std::int64_t next_snapshot() const;

  const Context& context_;
  Hash key_;
  std::unique_ptr<UserLane> iterator_;
  std::optional<LaneSnapshot> snapshot_;  ///< The latest.
  bool can_save_ = true;
  Backoff backoff_;

  std::deque<Item> items_;  ///< The last that were drawn.
  std::int64_t keep_from_ = 0;
  LaneProgress progress_;
  bool has_news_ = false;
};

}  // namespace stoker
