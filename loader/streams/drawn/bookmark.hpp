#pragma once

#include <string>

#include "stoker/item_queue.hpp"

namespace stoker {

/// Where a drawn stream is after a step, as `State::snapshots` holds it.
struct Bookmark {
  /// Whose stream it is. Ranks that draw the same items all say 0 of 1.
  int rank = 0;
  int world = 1;

  std::int64_t epoch = 0;  ///< In which the pass began.
  std::int64_t turn = 0;   ///< How many of the pass's items have been taken.
  std::optional<ItemQueue::Mark> mark{};

  [[nodiscard]] std::string to_text() const;

  /// Throws PipelineError.
  static Bookmark from_text(const std::string& text);
};

}  // namespace stoker
