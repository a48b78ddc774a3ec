#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace stoker {

class Subset;
class WindowedBlockShuffle;

/// An epoch and a position in it. With the seed, it decides every random draw for that row.
struct Place {
  std::int64_t epoch = 0;
  std::int64_t position = 0;

  friend bool operator==(const Place&, const Place&) = default;
};

/// Maps a place to a sample in three steps: shuffling permutes the position, the weights map that
/// to a member of the subset, and the subset maps that to a sample. Copies share their tables.
class Sampler {
 public:
  struct Settings {
    std::shared_ptr<const Subset> subset;
    bool shuffle = false;
    std::uint64_t seed = 0;
    std::int64_t block = 1;

    /// The running sum of the members' weights, or null.
    std::shared_ptr<const std::vector<double>> weight_ends{};

    /// How many blocks are shuffled together, or 0 to keep the order in each.
    std::int64_t window = 0;
  };

  explicit Sampler(Settings settings);

  /// The positions in an epoch.
  [[nodiscard]] std::int64_t size() const { return size_; }

  /// With a window, position p reads from track p % tracks (see window_shuffle.hpp). Otherwise 1.
  [[nodiscard]] std::int64_t tracks() const;

  /// With a window, as `WindowedBlockShuffle::along_tracks`.
  [[nodiscard]] double along_tracks(std::int64_t position) const;

  /// How many positions' samples are read together: those of a window, or else of a block.
  [[nodiscard]] std::int64_t window_size() const;

  /// The first position of the window that has this place. It need not be a multiple of their size.
  [[nodiscard]] std::int64_t window_start(Place place) const;

  /// Without weights, the positions of one epoch give every member once.
  [[nodiscard]] std::int64_t at(Place place) const;

  /// The same for many places, faster.
  [[nodiscard]] std::vector<std::int64_t> at_each(std::span<const Place> places) const;

  /// The sample that replaces the bad one at `place`. Each `attempt` makes a new draw.
  [[nodiscard]] std::int64_t replacement(Place place, int attempt) const;

  /// The same, among the samples that fit. None if they are too rare to find.
  [[nodiscard]] std::optional<std::int64_t> replacement(
      Place place, int attempt, const std::function<bool(std::int64_t sample)>& fits) const;

 private:
  [[nodiscard]] std::uint64_t key_of(std::int64_t epoch) const;
  [[nodiscard]] std::int64_t shuffled_position(Place place) const;
  [[nodiscard]] std::int64_t sample_for(std::int64_t epoch, std::int64_t shuffled) const;

  Settings settings_;
  std::int64_t size_;
  std::uint64_t order_key_;
  std::uint64_t replacement_key_;
  std::uint64_t weights_key_;
  std::shared_ptr<const WindowedBlockShuffle> windows_;  ///< Null without a window.
};

}  // namespace stoker
