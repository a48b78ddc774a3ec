#pragma once

// A pixel depends on the one to its left and the two above those. So each thread takes a row, and
// does one quad of it in each turn, a quad behind the thread of the row above. When it has finished
// its row, it takes the one that is kThreads lower. Nothing right of the window is unfiltered.
//
// A byte depends only on the same byte of other pixels, so the low bytes of 16-bit samples are left
// out. With fewer than 8 bits, a quad is four bytes and holds more than four pixels.

#include "base/tensor/color.hpp"
#include "gpu_collate/png/bits.hpp"
#include "gpu_collate/png/filters.hpp"
#include "gpu_collate/png/item.hpp"

namespace stoker::gpu::png {

/// Four pixels, each with its first sample in the lowest byte.
using Quad = Vector<kQuad>;

/// Converts quads to the item's pixels, and stores those that are in its window.
class QuadWriter {
 public:
  STOKER_HOST_DEVICE QuadWriter(const Item& item, const PngColours& colours)
      : pixels_(item.pixels),
        colours_(colours),
        bits_(item.frame.rows.samples > 2 ? 0 : lesser(item.frame.rows.bits, 8)) {}

  STOKER_HOST_DEVICE void put(Quad quad, int number, int y) const {
    if (y < pixels_.rect.y.begin) return;
    if (bits_ == 0) {
      store(quad, kQuad * number, y);
      return;
    }
    std::uint32_t values = 0;
    STOKER_UNROLL
    for (const std::uint32_t word : quad.words) values = values << 8U | (word % 256);
    const int count = bits_ == 8 ? kQuad : 32 / bits_;
    for (int x = count * number; x < count * (number + 1); x += kQuad) {
      STOKER_UNROLL
      for (std::uint32_t& word : quad.words) {
        word = colours_.of[values >> (32 - bits_)];
        values <<= bits_;
      }
      store(quad, x, y);
    }
  }

 private:
  STOKER_HOST_DEVICE void store(const Quad& quad, int x, int y) const {
    if (!pixels_.rect.x.contains(x)) return;
    auto* const to = reinterpret_cast<Vector<1>*>(pixels_.at(x, y));
    if (pixels_.channels == 3) {
      to[0] = {{low_bits(quad.words[0], 24) | quad.words[1] << 24U}};
      to[1] = {{low_bits(quad.words[1] >> 8U, 16) | quad.words[2] << 16U}};
      to[2] = {{low_bits(quad.words[2] >> 16U, 8) | quad.words[3] << 8U}};
      return;
    }
    std::uint32_t grays = 0;
    STOKER_UNROLL
    for (const std::uint32_t word : quad.words) {
      grays = bits_at(grays, luma(word % 256, (word >> 8U) % 256, (word >> 16U) % 256), 8);
    }
    to[0] = {{grays}};
  }

  ImageView pixels_;
  const PngColours& colours_;
  int bits_;  ///< Of the value that picks a pixel's colour; 0 for RGB.
};

/// Reads the quads of filtered rows whose pixels have `Step` bytes, a turn before they are needed.
template <int Step>
class QuadReader {
 public:
  /// `row` is the place of a row's filter in `words`. A row's quads are loaded in order.
  STOKER_HOST_DEVICE void load(const std::uint32_t* words, std::uint32_t row, int number) {
    const std::uint32_t* const from = words + ((row + 1) / 4) + (Step * number);
    if (number == 0) {
      filter_ = read_only(reinterpret_cast<const std::uint8_t*>(words) + row);
      shift_ = 8 * (row + 1);
      words_[0] = read_only(from);
    } else {
      words_[0] = words_[Step];
    }
    STOKER_UNROLL
    for (int k = 1; k <= Step; ++k) words_[k] = read_only(from + k);
  }

  [[nodiscard]] STOKER_HOST_DEVICE std::uint32_t filter() const { return filter_; }

  /// Bytes beyond a pixel's own samples are garbage.
  [[nodiscard]] STOKER_HOST_DEVICE Quad quad() const {
    std::uint32_t aligned[Step + 2] = {};
    STOKER_UNROLL
    for (int k = 0; k < Step; ++k) aligned[k] = bits_at(words_[k], words_[k + 1], shift_);
    const auto bytes_at = [&](int at) {
      return bits_at(aligned[at / 4], aligned[(at / 4) + 1], 8 * static_cast<std::uint32_t>(at));
    };
    Quad quad;
    STOKER_UNROLL
    for (int k = 0; k < kQuad; ++k) {
      const std::uint32_t word = bytes_at(k * Step);
      quad.words[k] = Step <= 4
                          ? word
                          : (word % 256) | (word >> 8U & 0xff00U) | bytes_at((k * Step) + 4) << 16U;
    }
    return quad;
  }

 private:
  std::uint32_t words_[Step + 1];
  std::uint32_t shift_;
  std::uint32_t filter_;
};

struct Unfilter {
  static constexpr int kThreads = 512;

  struct Shared {
    PngColours colours;
    Quad passed[2][kThreads];             ///< To the next thread, in even and odd turns.
    Quad last_row[kMostPngSide / kQuad];  ///< From the last thread to the first.
  };

  STOKER_HOST_DEVICE static int count(const Item& /*item*/) { return 1; }

  template <class Team>
  STOKER_HOST_DEVICE static void run(Team& team, Shared& shared, const Item& item, int /*part*/) {
    if (team.any(item.rejected)) {
      clear(team, item.pixels);
    } else {
      switch (item.frame.rows.step()) {
        case 1: unfilter<1>(team, shared, item); break;
        case 2: unfilter<2>(team, shared, item); break;
        case 3: unfilter<3>(team, shared, item); break;
        case 4: unfilter<4>(team, shared, item); break;
        case 6: unfilter<6>(team, shared, item); break;
        default: unfilter<8>(team, shared, item);
      }
    }
    team.each([&](int thread) {
      if (thread == 0) *item.decode_status = *item.rejected;
    });
  }

 private:
  /// A rejected image is still resampled, before a worker's pixels replace the result.
  template <class Team>
  STOKER_HOST_DEVICE static void clear(Team& team, const ImageView& pixels) {
    const std::size_t bytes = pixels.pitch() * static_cast<std::size_t>(pixels.rect.y.size());
    team.each([&](int thread) {
      for (auto at = static_cast<std::size_t>(thread); at < bytes; at += kThreads) {
        pixels.data[at] = 0;
      }
    });
  }

  template <int Step>
  struct Row {
    int y;
    int number;  ///< Of the quad that is due. The thread idles while there is no such quad.
    std::uint32_t left;
    std::uint32_t corner;
    QuadReader<Step> reader;

    STOKER_HOST_DEVICE void undo(std::uint32_t filter, const Quad& above, Quad& quad) {
      STOKER_UNROLL
      for (int k = 0; k < kQuad; ++k) {
        left = quad.words[k] =
            byte_sums(quad.words[k], prediction(filter, left, above.words[k], corner));
        corner = above.words[k];
      }
    }
  };

  template <int Step, class Team>
  STOKER_HOST_DEVICE static void unfilter(Team& team, Shared& shared, const Item& item) {
    const PngFrame& frame = item.frame;
    const int height = frame.window.y.end;
    const int quads =
        parts(static_cast<int>(frame.rows.bytes_of(frame.window.x.end)), kQuad * Step);
    const int period = greater(quads, kThreads);
    const int turns = ((height - 1) / kThreads * period) + ((height - 1) % kThreads) + quads;
    const auto pitch = static_cast<std::uint32_t>(frame.rows.filtered_bytes(1));
    const auto* const words = reinterpret_cast<const std::uint32_t*>(item.cells);
    const QuadWriter writer(item, shared.colours);

    const auto is_due = [&](const Row<Step>& row) {
      return row.y < height && row.number >= 0 && row.number < quads;
    };
    const auto advance = [&](Row<Step>& row) {
      if (++row.number == period) {
        row.number = 0;
        row.y += kThreads;
      }
      if (is_due(row))
        row.reader.load(words, static_cast<std::uint32_t>(row.y) * pitch, row.number);
    };

    typename Team::template Own<Row<Step>> rows;
    team.each([&](int thread) {
      copy_together<kThreads>(thread, shared.colours, *item.colours);
      rows[thread] = {thread, -1 - thread, 0, 0, {}};
      advance(rows[thread]);
    });
    for (int turn = 0; turn < turns; ++turn) {
      team.each([&](int thread) {
        Row<Step>& row = rows[thread];
        const bool works = is_due(row);
        const int y = row.y;
        const int number = row.number;
        const std::uint32_t filter = row.reader.filter();
        Quad quad = row.reader.quad();
        advance(row);
        if (!works) return;

        if (number == 0) row.left = row.corner = 0;
        if (filter > kLastFilter) *item.rejected = 1;
        Quad above{};
        if (y != 0) above = thread == 0 ? shared.last_row[number] : shared.passed[turn % 2][thread];
        row.undo(filter, above, quad);
        (thread + 1 == kThreads ? shared.last_row[number]
                                : shared.passed[(turn + 1) % 2][thread + 1]) = quad;
        writer.put(quad, number, y);
      });
    }
  }
};

}  // namespace stoker::gpu::png
