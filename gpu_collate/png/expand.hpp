#pragma once

// Reads each real run again, and writes a cell for each of its bytes, down to the window's last
// row. A match copies nothing yet, so no thread waits for another.

#include "gpu_collate/png/block_reader.hpp"

namespace stoker::gpu::png {

/// Writes consecutive cells, four with one store where it has all four. Neighbouring threads write
/// far apart, so a store costs the same whatever its size.
class CellWriter {
 public:
  STOKER_HOST_DEVICE CellWriter(Cell* cells, std::uint32_t at)
      : cells_(cells), first_(at), at_(at) {}

  [[nodiscard]] STOKER_HOST_DEVICE std::uint32_t at() const { return at_; }

  STOKER_HOST_DEVICE void put(std::uint32_t cell) {
    low_ = bits_at(low_, high_, 16);
    high_ = bits_at(high_, cell, 16);
    if (++at_ % 4 != 0) return;
    if (at_ - first_ >= 4) {
      *reinterpret_cast<Vector<2>*>(cells_ + at_ - 4) = {{low_, high_}};
    } else {
      store_last(at_ - first_);
    }
  }

  STOKER_HOST_DEVICE void finish() { store_last(lesser(at_ % 4, at_ - first_)); }

 private:
  STOKER_HOST_DEVICE void store_last(std::uint32_t count) {
    if (count >= 1) cells_[at_ - 1] = static_cast<Cell>(high_ >> 16U);
    if (count >= 2) cells_[at_ - 2] = static_cast<Cell>(high_);
    if (count >= 3) cells_[at_ - 3] = static_cast<Cell>(low_ >> 16U);
  }

  Cell* cells_;
  std::uint32_t first_;
  std::uint32_t at_;
  std::uint32_t low_ = 0;  ///< With `high_`, the last four cells.
  std::uint32_t high_ = 0;
};

struct Expand {
  static constexpr int kThreads = kSegmentStretches;
  using Shared = BlockMemory;

  STOKER_HOST_DEVICE static int count(const Item& item) { return item.segments(); }

  /// It repeats the steps that Survey took, so that stage's limits hold here too.
  template <class Team>
  STOKER_HOST_DEVICE static void run(Team& team, Shared& shared, const Item& item, int part) {
    const Run own = item.runs[part];
    if (own.offset >= item.needed_bytes || team.any(item.rejected)) return;
    const std::uint32_t bytes = lesser(own.bytes, item.needed_bytes - own.offset);
    const WriteCells use{shared.span, item, own.offset};
    BlockReader<Team> reader(team, shared, item, own.start);
    while (reader.bytes() < bytes && reader.step(use)) {
    }
  }

 private:
  struct WriteCells {
    const SpanMemory& span;
    const Item& item;
    std::uint32_t offset;

    [[nodiscard]] STOKER_HOST_DEVICE std::uint32_t guess(std::uint32_t stretch) const {
      return read_only(item.hints + stretch);
    }

    STOKER_HOST_DEVICE void stored(int thread, const std::uint8_t* from, std::uint32_t count,
                                   std::uint32_t before) const {
      constexpr std::uint32_t kTogether = 8;  // Loads that are under way at once.
      Cell* const to = item.cells + offset + before;
      count = lesser(count, item.needed_bytes - offset - before);
      for (auto at = static_cast<std::uint32_t>(thread); at < count; at += kTogether * kThreads) {
        Cell cells[kTogether];
        STOKER_UNROLL
        for (std::uint32_t k = 0; k < kTogether; ++k) {
          cells[k] = read_only(from + lesser(at + (k * kThreads), count - 1));
        }
        STOKER_UNROLL
        for (std::uint32_t k = 0; k < kTogether; ++k) {
          if (at + (k * kThreads) < count) to[at + (k * kThreads)] = cells[k];
        }
      }
    }

    STOKER_HOST_DEVICE void coded(std::uint32_t /*stretch*/, std::uint32_t start, std::uint32_t end,
                                  std::uint32_t before) const {
      const std::uint32_t needed = item.needed_bytes;
      bool reaches_too_far = false;
      BitReader bits(span.words, start);
      CellWriter writer(item.cells, offset + before);
      while (bits.at() < end && writer.at() < needed) {
        const Symbol symbol = span.codes.read(bits);
        if ((symbol.kind & kStops) != 0) break;
        reaches_too_far |= symbol.distance > writer.at();
        // A match that overlaps itself is made to point before its start, which shortens chains.
        const std::uint32_t base = symbol.distance == 0 ? symbol.literal : kMostValue;
        std::uint32_t back = symbol.distance;
        for (std::uint32_t i = 0; i < symbol.bytes; ++i) {
          if (i == back) back += symbol.distance;
          writer.put(base + back);
        }
      }
      writer.finish();
      if (reaches_too_far) *item.rejected = 1;
    }
  };
};

}  // namespace stoker::gpu::png
