#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "stoker/drawn.hpp"
#include "stoker/item_queue.hpp"

namespace stoker {

/// A stream that C++ reads. Only the drawing thread calls it.
class Producer {
 public:
  using Item = std::span<const ItemQueue::Value>;

  Producer() = default;
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;
  virtual ~Producer() = default;

  /// Begins a pass. The descriptor `stop` becomes readable when the loader is being destroyed.
  virtual void begin(std::int64_t epoch, int stop) = 0;

  /// The next item, which is valid until the next call. It is empty at the end.
  virtual Item next() = 0;

  /// Called after the first item.
  [[nodiscard]] virtual ItemQueue::Traits traits() const = 0;
};

}  // namespace stoker
