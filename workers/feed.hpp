#pragma once

// The seam to whatever does tasks. A feed lives on an event loop, and is used on its thread.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "shm/record.hpp"
#include "shm/segment.hpp"

namespace stoker {

/// A row that no worker survives.
struct LostRow {
  std::uint64_t ticket = 0;
  TaskRow row;
  std::string reason;
};

/// Lists the data as soon as it is made, and then turns tasks into slots. A row may come more than
/// once. A fault that ends the feed is thrown out of the event loop.
class Feed {
 public:
  /// Called from the event loop, never from inside a call to the feed.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void on_index(std::shared_ptr<const Segment> index) = 0;
    virtual void on_slot(Slot slot) = 0;
    virtual void on_lost(LostRow lost) = 0;
  };

  virtual ~Feed() = default;

  /// The memory that slots lie in. It lives as long as the feed.
  [[nodiscard]] virtual std::vector<MutableBytes> rings() const = 0;

  /// After `on_index`. A task may have any number of rows; lesser tickets are done first.
  virtual void submit(Task task) = 0;

  /// How long tasks can wait from now on; at first, not at all. As far as that allows, those with
  /// `Cut::scan` are done as if they had `Cut::decoded`.
  virtual void set_slack(double seconds) = 0;

  /// Drops the work for lesser tickets. Some of their slots may still come.
  virtual void cancel_before(std::uint64_t ticket) = 0;

  /// Gives slots back, in the order in which they came. Returns false if the slot was overwritten
  /// while it was held.
  virtual bool release(const Slot& slot) = 0;

  [[nodiscard]] virtual std::int64_t restarts() const = 0;
};

}  // namespace stoker
