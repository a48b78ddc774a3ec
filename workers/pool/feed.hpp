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
  std::uint64_t batch_id = 0;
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

    /// The feed has other rings, and has forgotten every task and slot. The old rings go when this
    /// returns.
    virtual void on_new_rings() {}
  };

  virtual ~Feed() = default;

  struct Size {
    int workers = 0;
    std::size_t slot_bytes = 0;  ///< The most that one will ever have.
  };

  /// After `on_index`.
  [[nodiscard]] virtual Size size() const = 0;

  /// The memory that slots lie in, after `on_index`. It lives as long as the feed, or until
  /// `on_new_rings`.
  [[nodiscard]] virtual std::vector<MutableBytes> rings() const = 0;

  /// After `on_index`. A task may have any number of rows; lesser batch ids are done first.
  virtual void submit(Task task) = 0;

  /// How long tasks can wait from now on; at first, not at all. As far as that allows, those with
  /// `Handoff::packed` are done as if they had `Handoff::decoded`.
  virtual void set_slack(double seconds) = 0;

  /// Drops the work for lesser batch ids. Some of their slots may still come.
  virtual void cancel_before(std::uint64_t batch_id) = 0;

  /// Gives slots back, in the order in which they came. Returns false if the slot was overwritten
  /// while it was held.
  virtual bool release(const Slot& slot) = 0;

  // A feed whose rings have other readers may take a slot back at any moment.

  /// Whether all that was read from a slot so far was its own.
  [[nodiscard]] virtual bool is_intact(const Slot& /*slot*/) const { return true; }

  /// In place of `release`, at any turn, for a slot that was taken back before any of it was used.
  /// Returns whether its rows will come again as if it had never come.
  virtual bool send_again(const Slot& /*slot*/) { return false; }

  [[nodiscard]] virtual std::int64_t restarts() const = 0;
};

}  // namespace stoker
