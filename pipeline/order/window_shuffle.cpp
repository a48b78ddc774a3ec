#include "pipeline/order/window_shuffle.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/math/permutation.hpp"
#include "base/math/random.hpp"
#include "base/tensor/shape.hpp"

namespace stoker {
namespace {

std::uint32_t with_bits_reversed(std::int64_t number) {
  std::uint32_t reversed = 0;
  for (std::uint32_t bit = 1U << 31U; number != 0; number /= 2, bit /= 2) {
    if (number % 2 != 0) reversed |= bit;
  }
  return reversed;
}

/// Lines up the tracks so that any run of positions is spread evenly along the line, as in van der
/// Corput's sequence. If `world` divides `tracks`, each rank's stretch of the line gets exactly one
/// of every `world` positions.
std::vector<std::int32_t> line_of_tracks(std::int64_t tracks, int world) {
  const std::int64_t groups = std::gcd(tracks, std::int64_t{world});
  std::vector<std::pair<std::uint64_t, std::int32_t>> keyed;
  for (std::int32_t track = 0; track < tracks; ++track) {
    const std::uint64_t group = with_bits_reversed(track % groups);
    keyed.emplace_back(group << 32U | with_bits_reversed(track / groups), track);
  }
  std::ranges::sort(keyed);
  std::vector<std::int32_t> line;
  line.reserve(keyed.size());
  for (const auto& [key, track] : keyed) line.push_back(track);
  return line;
}

std::int64_t divided_up(std::int64_t count, std::int64_t by) { return (count + by - 1) / by; }

std::uint64_t key_for(std::uint64_t key, std::string_view purpose, std::int64_t number) {
  return Hash().add(key).add(purpose).add(static_cast<std::uint64_t>(number)).value();
}

}  // namespace

/// The blocks of one epoch, as a grid with a row for each window and a column for each track. Two
/// rows may be short: the last, which may lack some columns, and the one that has the source's last
/// block, which may lack some samples.
class WindowedBlockShuffle::Epoch {
 public:
  Epoch(const WindowedBlockShuffle& shuffle, std::uint64_t key)
      : shuffle_(shuffle),
        key_(key),
        blocks_(divided_up(shuffle.size_, shuffle.block_)),
        lacking_((blocks_ * shuffle.block_) - shuffle.size_),
        rows_(divided_up(blocks_, shuffle.tracks_)),
        last_column_((blocks_ - 1) % shuffle.tracks_) {
    Random random(key, 0, 0);
    last_block_row_ = random.below(rows_);
    first_row_ = random.below(rows_);
  }

  struct Window {
    std::int64_t row;
    std::int64_t size;
    std::int64_t offset;  ///< Of the position that was asked for.
  };

  /// An epoch starts at any row and wraps around, so that it does not always end with a short one.
  [[nodiscard]] Window window_at(std::int64_t position) const {
    const std::int64_t in_grid = (position + start_of(first_row_)) % shuffle_.size_;
    const bool is_past_gap = in_grid >= start_of(last_block_row_ + 1);
    const std::int64_t row = (in_grid + (is_past_gap ? lacking_ : 0)) / shuffle_.window_size();
    return {row, start_of(row + 1) - start_of(row), in_grid - start_of(row)};
  }

  /// The sample at `offset` when a row's blocks are laid end to end.
  [[nodiscard]] std::int64_t sample_in(std::int64_t row, std::int64_t offset) const {
    const std::int64_t block = shuffle_.block_;
    if (row == last_block_row_ && offset >= ((last_column_ + 1) * block) - lacking_) {
      offset += lacking_;
    }
    const std::int64_t column = offset / block;
    if (row != found_.row || column != found_.column) found_ = {row, column, block_at(row, column)};
    return (found_.block * block) + (offset % block);
  }

 private:
  [[nodiscard]] std::int64_t start_of(std::int64_t row) const {
    const std::int64_t start = row * shuffle_.window_size();
    return std::min(shuffle_.size_, start - (row > last_block_row_ ? lacking_ : 0));
  }

  [[nodiscard]] std::int64_t block_at(std::int64_t row, std::int64_t column) const {
    if (column == last_column_ && row == last_block_row_) return blocks_ - 1;
    if (column == last_column_ && row > last_block_row_) --row;
    const std::int64_t height = column < last_column_ ? rows_ : rows_ - 1;
    const std::int64_t dealt_row = permute(key_for(key_, "track", column), height, row);
    return permute(shuffle_.dealing_key_, blocks_ - 1, (dealt_row * shuffle_.tracks_) + column);
  }

  const WindowedBlockShuffle& shuffle_;
  std::uint64_t key_;
  std::int64_t blocks_;
  std::int64_t lacking_;  ///< The samples that the source's last block lacks.
  std::int64_t rows_;
  std::int64_t last_column_;  ///< That block's column, which is also the last of the last row.
  std::int64_t last_block_row_ = 0;
  std::int64_t first_row_ = 0;

  struct Cell {
    std::int64_t row = -1;
    std::int64_t column = 0;
    std::int64_t block = 0;
  };
  mutable Cell found_;  ///< The block that was looked up last.
};

WindowedBlockShuffle::WindowedBlockShuffle(const Settings& settings)
    : size_(settings.size),
      block_(std::min(settings.block, size_)),
      tracks_(std::min(settings.window, divided_up(size_, block_))),
      dealing_key_(Hash().add(settings.seed).add("tracks").value()),
      places_(to_size(tracks_)) {
  std::int32_t place = 0;
  for (const std::int32_t track : line_of_tracks(tracks_, 1)) places_[to_size(track)] = place++;
}

// A window is cut into one equal piece for each track. In a full window, the pieces are the blocks.
// In a short one, a few samples are left over, and they come last.
std::int64_t WindowedBlockShuffle::at(std::uint64_t key, std::int64_t position) const {
  const Epoch epoch(*this, key);
  const auto [row, size, offset] = epoch.window_at(position);
  const std::int64_t piece_size = size / tracks_;
  const std::int64_t round = offset / tracks_;
  if (round == piece_size) return epoch.sample_in(row, offset);
  const std::int64_t piece = places_[to_size(position % tracks_)];
  const std::uint64_t piece_key = key_for(key, "piece", (row * tracks_) + piece);
  return epoch.sample_in(row, (piece * piece_size) + permute(piece_key, piece_size, round));
}

void WindowedBlockShuffle::fill(std::uint64_t key, std::int64_t first,
                                std::span<std::int64_t> out) const {
  const Epoch epoch(*this, key);
  std::vector<std::int64_t> rounds;
  while (!out.empty()) {
    const auto [row, size, offset] = epoch.window_at(first);
    const std::int64_t count = std::min<std::int64_t>(size - offset, std::ssize(out));
    const std::int64_t piece_size = size / tracks_;
    const std::int64_t in_pieces =
        std::clamp<std::int64_t>((piece_size * tracks_) - offset, 0, count);
    for (std::int64_t lead = 0; lead < std::min(tracks_, in_pieces); ++lead) {
      const std::int64_t piece = places_[to_size((first + lead) % tracks_)];
      rounds.resize(to_size(divided_up(in_pieces - lead, tracks_)));
      std::iota(rounds.begin(), rounds.end(), (offset + lead) / tracks_);
      permute(key_for(key, "piece", (row * tracks_) + piece), piece_size, rounds);
      for (std::int64_t at = lead; const std::int64_t round : rounds) {
        out[to_size(at)] = epoch.sample_in(row, (piece * piece_size) + round);
        at += tracks_;
      }
    }
    for (std::int64_t at = in_pieces; at < count; ++at) {
      out[to_size(at)] = epoch.sample_in(row, offset + at);
    }
    first += count;
    out = out.subspan(to_size(count));
  }
}

std::int64_t WindowedBlockShuffle::window_start(std::uint64_t key, std::int64_t position) const {
  return position - Epoch(*this, key).window_at(position).offset;
}

double WindowedBlockShuffle::along_tracks(std::int64_t position) const {
  position += static_cast<std::uint32_t>(dealing_key_);
  const double in_track = std::ldexp(with_bits_reversed(position / tracks_), -32);
  return (places_[to_size(position % tracks_)] + in_track) / static_cast<double>(tracks_);
}

TrackDealer::TrackDealer(std::int64_t tracks, int world) : line_(line_of_tracks(tracks, world)) {}

std::vector<std::int64_t> TrackDealer::deal(std::int64_t first, std::int64_t count,
                                            std::int64_t skipped, std::int64_t rows) const {
  const std::int64_t tracks = std::ssize(line_);
  const std::int64_t first_track = ((first % tracks) + tracks) % tracks;
  const std::int64_t rounds = count / tracks;
  const std::int64_t rest = count % tracks;
  std::vector<std::int64_t> positions;
  positions.reserve(to_size(rows));
  for (const std::int64_t track : line_) {
    if (std::ssize(positions) == rows) break;
    const std::int64_t lead = track - first_track + (track < first_track ? tracks : 0);
    const std::int64_t on_track = rounds + (lead < rest ? 1 : 0);
    for (std::int64_t round = skipped; round < on_track && std::ssize(positions) < rows; ++round) {
      positions.push_back(first + lead + (round * tracks));
    }
    skipped = std::max<std::int64_t>(0, skipped - on_track);
  }
  std::ranges::sort(positions);
  return positions;
}

}  // namespace stoker
