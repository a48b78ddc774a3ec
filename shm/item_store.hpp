#pragma once

// Shared memory for the items of a stream that the parent draws. Each has a number, by which any
// worker can read it, any number of times, until the parent erases it.
//
// Invariants:
// - Only the parent writes, and no lock is shared, so a worker may die at any instruction.
// - An entry of the table is found by linear probing, and never moves.
// - An entry's version changes before its memory is used again. A reader copies the item and then
//   looks at the version once more, so a task that was cancelled never sees a torn item.

#include <cstdint>
#include <memory>
#include <optional>

#include "shm/segment.hpp"

namespace stoker {

/// The parent's side. It is not thread-safe.
class ItemStore {
 public:
  /// Memory is taken as it is needed, up to `bytes`, and what is freed is used first.
  ItemStore(std::size_t bytes, std::size_t most_items);
  ItemStore(const ItemStore&) = delete;
  ItemStore& operator=(const ItemStore&) = delete;
  ~ItemStore();

  [[nodiscard]] int fd() const { return segment_.fd(); }

  /// Nothing if there is no room. The block must be published or freed.
  std::optional<MutableBytes> allocate(std::size_t bytes);
  void free(MutableBytes block);

  /// No item may have that number now, and there must be fewer than `most_items`.
  void publish(std::int64_t number, MutableBytes block);

  /// Takes an item away from readers, and returns its block.
  MutableBytes withdraw(std::int64_t number);

  /// Copies the stream's index, once, before any worker starts.
  void set_index(Bytes index);

  /// The stream's first few items are also copied and kept for good, for a batch that has no good
  /// row to learn its types from. This ignores an item if there are enough.
  void offer_specimen(Bytes item);

 private:
  struct Heap;

  bool keep(std::int64_t number, Bytes content);

  Segment segment_;
  std::unique_ptr<Heap> heap_;
  std::size_t specimen_bytes_ = 0;
};

/// A worker's side.
class ItemReader {
 public:
  [[nodiscard]] static bool is_store(int fd);

  explicit ItemReader(Descriptor store);

  /// A copy, valid until the next call. Nothing if the item has been withdrawn.
  std::optional<Bytes> read(std::int64_t number);

  /// These are copies too. Each call of the second gives another, so that a bad one is passed over.
  Bytes index();
  std::optional<Bytes> next_specimen();

 private:
  Segment segment_;
  Buffer copy_;
  std::int64_t specimens_read_ = 0;
};

}  // namespace stoker
