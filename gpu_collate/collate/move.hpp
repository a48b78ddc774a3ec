#pragma once

// The work of one thread on a MoveItem, which host code can share.

#include "gpu_collate/collate/work.hpp"

namespace stoker::gpu {

template <class Word>
STOKER_HOST_DEVICE void move_words(const MoveItem& item, std::size_t first, std::size_t stride) {
  const auto* const from = reinterpret_cast<const Word*>(item.from);
  auto* const to = reinterpret_cast<Word*>(item.to);
  const std::size_t copied = item.copied / sizeof(Word);
  for (std::size_t i = first; i < item.bytes / sizeof(Word); i += stride) {
    const std::uintptr_t phase = reinterpret_cast<std::uintptr_t>(to + i) % sizeof item.pattern;
    to[i] = i < copied ? from[i] : static_cast<Word>(item.pattern >> (8 * phase));
  }
}

/// Sets every `stride`-th word from `first` on, in the widest words that the item is aligned to.
/// It reads at most `copied` bytes at `from`, and writes only `bytes` bytes at `to`.
STOKER_HOST_DEVICE inline void move_share(MoveItem item, std::size_t first, std::size_t stride) {
  if (item.widening.is_set()) {
    widen(item.widening, item.from, item.to, item.copied, first, stride);
    item = {nullptr, item.to + item.copied, 0, item.bytes - item.copied, item.pattern};
  }
  const std::uintptr_t all = reinterpret_cast<std::uintptr_t>(item.from) |
                             reinterpret_cast<std::uintptr_t>(item.to) | item.copied | item.bytes;
  if (all % 8 == 0) {
    move_words<std::uint64_t>(item, first, stride);
  } else if (all % 4 == 0) {
    move_words<std::uint32_t>(item, first, stride);
  } else if (all % 2 == 0) {
    move_words<std::uint16_t>(item, first, stride);
  } else {
    move_words<std::uint8_t>(item, first, stride);
  }
}

/// Does the share of thread `thread` of `threads`, in team `team` of `teams`. In an item with
/// lines, each team takes whole lines.
STOKER_HOST_DEVICE inline void move_item(const MoveItem& item, std::size_t team, std::size_t teams,
                                         std::size_t thread, std::size_t threads) {
  if (item.line == 0) {
    move_share(item, (team * threads) + thread, teams * threads);
    return;
  }
  for (std::size_t y = team; y * item.line < item.bytes; y += teams) {
    const bool is_copied = y * item.source_line < item.copied;
    const MoveItem line{is_copied ? item.from + (y * item.source_line) : nullptr,
                        item.to + (y * item.line), is_copied ? item.source_line : 0, item.line,
                        item.pattern};
    move_share(line, thread, threads);
  }
}

}  // namespace stoker::gpu
