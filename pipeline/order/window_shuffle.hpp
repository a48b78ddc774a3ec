#pragma once

// The windowed block shuffle, and how its rows are divided among ranks.
//
// The blocks are dealt once, by the seed alone, into as many tracks as a window has blocks. Each
// epoch shuffles each track, and a window is one block from every track. Position p reads a sample
// from track p % tracks, so every step draws on the tracks evenly. Nothing so far depends on the
// ranks. A rank then takes the rows of "its" tracks from each step, and so it reads few of the
// window's blocks, and the same ones in every epoch.

#include <cstdint>
#include <span>
#include <vector>

namespace stoker {

/// Permutes an epoch's positions. A lookup takes constant time.
class WindowedBlockShuffle {
 public:
  struct Settings {
    std::int64_t size = 1;
    std::int64_t block = 1;   ///< In samples.
    std::int64_t window = 1;  ///< In blocks.
    std::uint64_t seed = 0;
  };

  explicit WindowedBlockShuffle(const Settings& settings);

  /// The window, or the number of blocks if that is less.
  [[nodiscard]] std::int64_t tracks() const { return tracks_; }

  /// The positions in a full window.
  [[nodiscard]] std::int64_t window_size() const { return tracks_ * block_; }

  /// `key` stands for the epoch.
  [[nodiscard]] std::int64_t at(std::uint64_t key, std::int64_t position) const;

  /// The same for the positions from `first` on. With many for each track, it is much faster.
  void fill(std::uint64_t key, std::int64_t first, std::span<std::int64_t> out) const;

  /// The first position of the window that has this one. Up to two windows of an epoch are short.
  [[nodiscard]] std::int64_t window_start(std::uint64_t key, std::int64_t position) const;

  /// How far along the line of tracks a position is, from 0 to 1. Any run of positions is spread
  /// evenly, even within a track, and shuffles with other seeds are out of step with this one.
  [[nodiscard]] double along_tracks(std::int64_t position) const;

 private:
  class Epoch;

  std::int64_t size_;
  std::int64_t block_;
  std::int64_t tracks_;
  std::uint64_t dealing_key_;

  /// For each track, its place in the line in which ranks take them.
  std::vector<std::int32_t> places_;
};

/// Divides the positions of a step among ranks, so that each rank stays on the same tracks.
class TrackDealer {
 public:
  TrackDealer(std::int64_t tracks, int world);

  /// Lines up the `count` positions from `first` by their tracks, and returns `rows` of them after
  /// the first `skipped`, in ascending order. The time that it takes does not grow with `count`.
  [[nodiscard]] std::vector<std::int64_t> deal(std::int64_t first, std::int64_t count,
                                               std::int64_t skipped, std::int64_t rows) const;

 private:
  std::vector<std::int32_t> line_;
};

}  // namespace stoker
