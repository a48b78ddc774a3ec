#pragma once

// The GPU guesses the state in which each stretch of a sequential scan starts, and relies on wrong
// guesses synchronising. Two kinds of data do not: data that repeats, as that of a flat background
// does, and blocks so full that they have no end code. There a worker finds the states.

#include <array>
#include <span>

#include "data/codecs/jpeg/packing/code_lookup.hpp"
#include "pipeline/pixels/jpeg_scan.hpp"

namespace stoker {

class StartFinder {
 public:
  /// Takes a packed scan with its padding, and where its stretches begin and the last one ends.
  /// Returns whether any needs its start to be given, and only then fills `starts`, one for each.
  ///
  /// For an ordinary photo it reads a few bytes in every thousand. Otherwise it skims the parts
  /// that need it and a little before each, so its time is at most in proportion to the bytes.
  bool find(const JpegFrame& frame, const JpegTables& tables, const std::uint8_t* scan,
            std::span<const std::uint32_t> offsets, std::span<GivenStart> starts);

 private:
  struct Place {
    std::uint64_t bit = 0;
    unsigned coefficient = 0;
    unsigned block = 0;
  };

  [[nodiscard]] std::uint32_t offset(std::size_t stretch) const {
    return offsets_[stretch] & ~kBeginsInterval;
  }
  [[nodiscard]] bool begins_interval(std::size_t stretch) const {
    return (offsets_[stretch] & kBeginsInterval) != 0;
  }
  [[nodiscard]] bool repeats(std::size_t stretch) const;
  [[nodiscard]] bool often_repeats(std::size_t begin, std::size_t end) const;
  [[nodiscard]] std::size_t last_repeating(std::size_t stretch, std::ptrdiff_t step) const;

  void give_starts(std::size_t begin, std::size_t end);
  void pass_block(Place& place, std::uint64_t end) const;
  void pass_stretch(Place& place, std::uint64_t end) const;

  const JpegTables* tables_ = nullptr;
  const std::uint8_t* scan_ = nullptr;
  std::span<const std::uint32_t> offsets_;
  std::span<GivenStart> starts_;
  unsigned luma_blocks_ = 0;
  unsigned period_ = 0;  ///< After this many blocks the same tables come again.

  bool has_begun_ = false;
  CodeLookup codes_[2][2];   ///< As `JpegTables::huffman`.
  std::size_t reached_ = 0;  ///< The stretch at whose start the skim is.
  Place place_;
};

}  // namespace stoker
