#pragma once

#include <deque>
#include <optional>
#include <unordered_set>
#include <vector>

#include "loader/assembly/open_batch.hpp"
#include "workers/pool/feed.hpp"

namespace stoker {

/// Opens batches in order, one for each free buffer, and closes them in the same order. It has no
/// threads, clocks or system calls.
///
/// A batch has its buffer before any of its rows is asked for. So every record can be placed as it
/// comes, and no later batch can keep an earlier one from completing.
class Assembler {
 public:
  /// The batcher must outlive it.
  Assembler(AssemblyRules rules, const Batcher& batcher, Handoff handoff, int buffers);
  Assembler(const Assembler&) = delete;
  Assembler& operator=(const Assembler&) = delete;
  ~Assembler() = default;

  /// Drops the open batches and goes on from a cursor. Returns the first batch id still wanted.
  std::uint64_t seek(Cursor cursor);

  /// Takes back the buffer of a batch that was closed.
  void recycle(int buffer) { free_.push_back(buffer); }

  /// Opens what batches it can, and returns the work that has not been asked for yet.
  std::vector<Task> take_tasks();

  /// Returns what the back end is to do with a slot. Throws WorkerError for a malformed record.
  std::vector<Piece> take(const Slot& slot);

  void take(const DecodeStatus& status);

  /// The buffers of the batches that have all their rows, and wait only for the GPU to decode some.
  [[nodiscard]] std::vector<int> awaiting_decoding() const;

  /// None unless the batch is open.
  [[nodiscard]] std::optional<int> buffer_of(std::uint64_t batch_id);

  /// After the last batch that was opened.
  [[nodiscard]] Cursor cursor() const { return cursor_; }

  [[nodiscard]] int open_batches() const { return static_cast<int>(open_.size()); }

  /// Those of the open batches, and those for which the batcher has no step yet.
  [[nodiscard]] int unfilled_buffers() const {
    return static_cast<int>(open_.size() + free_.size());
  }

  /// The batch ids before this one are of batches that have been closed or dropped.
  [[nodiscard]] std::uint64_t first_batch_id() const { return first_batch_id_; }

  void lose(const LostRow& lost);

  /// The next batch, if it is complete.
  std::optional<Assembled> close_next();

 private:
  OpenBatch* find(std::uint64_t batch_id);

  AssemblyRules rules_;
  const Batcher& batcher_;
  Handoff handoff_;
  Cursor cursor_;         ///< After the last batch that was opened.
  std::deque<int> free_;  ///< Buffers, the one that has been free longest first.
  std::deque<OpenBatch> open_;
  std::uint64_t first_batch_id_ = 0;  ///< That of `open_.front()`.

  /// The samples that the GPU has rejected. They go straight to a worker when they come again.
  std::unordered_set<std::int64_t> rejected_;
};

}  // namespace stoker
