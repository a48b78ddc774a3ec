#pragma once

// A feed is where a loader's rows come from: a pool of workers, a thread, or the daemon.
// A feed lives on an event loop, and is used on its thread.

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "shm/record.hpp"
#include "shm/segment.hpp"

namespace stoker {

class LaneKeeper;

/// A row that was given up on, because it kept crashing or hanging workers.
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

    /// The feed has reconnected, and has forgotten every task and slot. Its old rings are unmapped
    /// when this returns.
    virtual void on_new_rings() {}
  };

  virtual ~Feed() = default;

  struct Size {
    int workers = 0;
    std::size_t slot_bytes = 0;  ///< The most that a slot will ever hold.
  };

  /// After `on_index`.
  [[nodiscard]] virtual Size size() const = 0;

  /// The memory that slots lie in, after `on_index`. It lives as long as the feed, or until
  /// `on_new_rings`.
  [[nodiscard]] virtual std::vector<MutableBytes> rings() const = 0;

  /// After `on_index`. A task may have any number of rows; lesser batch ids are done first.
  virtual void submit(Task task) = 0;

  /// These samples will be asked for, after those of earlier calls. Workers fetch those that lie on
  /// servers. `cancel_before` drops the forecasts so far.
  // NOLINTNEXTLINE(performance-unnecessary-value-param): overriders keep the samples
  virtual void forecast(std::vector<std::int64_t> /*samples*/) {}

  /// How long tasks can wait from now on; at first, not at all. As far as that allows, those with
  /// `Handoff::packed` are done as if they had `Handoff::packed_if_cheap`.
  virtual void set_slack(double seconds) = 0;

  /// Drops the work for lesser batch ids. Some of their slots may still come.
  virtual void cancel_before(std::uint64_t batch_id) = 0;

  /// For a stream that runs in the workers, which only a pool can have. Null disconnects.
  virtual void keep_lanes(LaneKeeper* /*keeper*/) {}

  /// The keeper may have more requests.
  virtual void draw_lanes() {}

  enum class Read : std::uint8_t {
    done,       ///< `use` saw the slot intact. The caller must `release` it later.
    withdrawn,  ///< `use` was not called. The slot is gone, and its rows will come again.
    torn,       ///< The slot is gone, and the caller must ask again for every undelivered batch.
  };

  /// Calls `use`, which looks at the slot's records and payload. Only a feed that shares its rings
  /// with other readers can lose a slot before it is released.
  virtual Read read(const Slot& /*slot*/, const std::function<void()>& use) {
    use();
    return Read::done;
  }

  /// Gives slots back, in the order in which they came. Returns false if the slot was overwritten
  /// while it was held, which has the same consequence as `Read::torn`.
  virtual bool release(const Slot& slot) = 0;

  [[nodiscard]] virtual std::int64_t restarts() const = 0;
};

}  // namespace stoker
