#pragma once

// What lies under `draw`, for a binding that draws on a thread of its own language. It passes the
// queue as `Options::items`.

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "stoker/drawn.hpp"
#include "stoker/export.hpp"

namespace stoker {

/// Takes items from one drawing thread to one loader. A *pass* is one run of an iterator, whose
/// items are numbered from 0. The loader may abandon a pass at any time, and what the thread then
/// says about it is ignored.
class STOKER_API ItemQueue {
 public:
  /// A place from which a pass can be taken up again. Neither text may hold a blank.
  struct Mark {
    std::int64_t item = 0;
    std::string saved{};   ///< The iterator's own state before that item, if it has one.
    std::string digest{};  ///< Of that item. A replay must give the same.
  };

  struct Pass {
    std::int64_t epoch = 0;
    std::optional<Mark> from{};  ///< Where to resume, which is not after `first`.
    std::int64_t first = 0;      ///< The items before this one are to be skipped.
    std::int64_t marks_every = 1;

    [[nodiscard]] bool marks(std::int64_t item) const {
      return item % marks_every == 0 || (from && from->item == item);
    }
  };

  struct Traits {
    Columns columns{};
    std::vector<std::string> text{};  ///< The columns whose bytes are text.
    std::vector<std::string> classes{};

    /// Each epoch is a pass, which gives the stream from its start. Otherwise one pass goes on over
    /// the epochs.
    bool replays = false;
    bool takes_epoch = false;  ///< The items may depend on `Pass::epoch`.
  };

  /// One column of an item, of the type that the traits say.
  struct Value {
    /// An item that is `bad` data, or `unfit` for its columns, has one value: the message.
    enum class Kind : std::uint8_t { absent, present, bad, unfit };

    Kind kind = Kind::absent;
    std::span<const std::uint8_t> bytes{};
    DType dtype = DType::uint8;
    std::span<const std::int64_t> shape{};
    bool lent = false;  ///< The bytes stay unchanged until `copied` counts the item.
  };

  static std::shared_ptr<ItemQueue> make(DrawnRanks ranks);

  ItemQueue() = default;
  ItemQueue(const ItemQueue&) = delete;
  ItemQueue& operator=(const ItemQueue&) = delete;
  virtual ~ItemQueue() = default;

  /// Waits until the loader wants a pass. Nothing once the queue is closed.
  virtual std::optional<Pass> next_pass() = 0;

  /// Call it before the first `put`. Only the first call counts. Throws `PipelineError`.
  virtual void describe(const Traits& traits) = 0;

  /// Call it for each item that the pass `marks`, before that item is put. Throws `PipelineError`
  /// if the digest is not the one that the pass is resumed with.
  virtual void mark(Mark mark) = 0;

  /// Adds an item, without waiting. Returns false if `wait_for_room` must come before the next.
  /// Throws `Error` if the item does not fit in memory.
  virtual bool put(std::span<const Value> values) = 0;

  /// Returns false if the pass has been abandoned. It does not wait before the pass's first `put`.
  virtual bool wait_for_room() = 0;

  /// The same answer, without waiting.
  [[nodiscard]] virtual bool is_wanted() const = 0;

  /// How many calls of `put`, from the very first, no longer need what was lent.
  [[nodiscard]] virtual std::int64_t copied() const = 0;

  /// The pass had `end.item` items, with those that were skipped.
  virtual void end(Mark end) = 0;
  virtual void fail(std::exception_ptr error) = 0;

  /// Ends all waits, and returns once no value is being read. Any thread may call it.
  virtual void close() = 0;
};

}  // namespace stoker
