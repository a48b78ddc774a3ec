#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "pipeline/plan/backend.hpp"

namespace stoker {

/// Multiplies sizes. The result saturates at a size that cannot be allocated.
std::size_t capped_product(std::size_t count, std::size_t each);

/// The parts of one batch's buffer that are taken, and the moves that will complete them.
class BufferPlan {
 public:
  static constexpr std::size_t kRowAlignment = 16;

  /// The bytes taken so far. It saturates as `capped_product` does, so it never overflows.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  /// Takes room for `count` rows that will be moved elsewhere, and returns its offset.
  std::size_t reserve_rows(std::size_t count, std::size_t each);

  /// The same for a tensor, which is aligned as DLPack asks.
  std::size_t reserve_tensor(std::size_t count, std::size_t each);

  /// Call this before the first `reserve_rows`. From then on a tensor takes the same room wherever
  /// it lands, so that `bytes` does not depend on the order in which rows arrive.
  void expect_rows();

  /// A fill that goes on from the move before, with the same pattern, is left to that one.
  void add_move(Move move);
  void expect_moves(std::size_t count) { moves_.reserve(moves_.size() + count); }
  std::vector<Move> take_moves() { return std::move(moves_); }

 private:
  std::size_t reserve(std::size_t bytes);

  std::size_t bytes_ = 0;
  std::size_t slack_ = 0;  ///< Extra bytes reserved with each tensor, to align it.
  std::vector<Move> moves_;
};

// It is called twice for each padded row, and takes several times as long if it is not inlined.
[[gnu::always_inline]] inline void BufferPlan::add_move(Move move) {
  if (move.source == move.destination && !move.widening.is_set()) {  // The row is in its place.
    move = {move.destination + move.copied, move.bytes - move.copied, 0, 0, move.pattern};
  }
  if (move.bytes == 0) return;
  if (move.copied == 0 && !moves_.empty()) {
    Move& last = moves_.back();
    if (last.destination + last.bytes == move.destination && last.pattern == move.pattern &&
        last.line == 0) {
      last.bytes += move.bytes;
      return;
    }
  }
  moves_.emplace_back() = move;
}

}  // namespace stoker
