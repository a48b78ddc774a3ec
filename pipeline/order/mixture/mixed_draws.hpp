#pragma once

// Which sample a mixture gives at each place, and how far that has taken its parts.
//
// The places of all epochs are numbered in a row, as draws. The schedule says which part a draw
// goes to, and how many that part has had. That count picks a pass through the part, and a position
// in that pass's shuffle.
//
// A state may come from a run with other weights, parts or epochs, so its counts need not be the
// schedule's. The differences are the offsets, which are added from then on. They stay the same all
// along a run, so a later state gives the same ones again, and with them the same order. Only
// leaving an epoch early changes one: it takes the rest of that epoch out of the numbering.

#include <cstdint>
#include <memory>
#include <vector>

#include "pipeline/order/batcher.hpp"
#include "pipeline/order/mixture/schedule.hpp"

namespace stoker {

struct MixtureOffsets {
  std::int64_t drawn = 0;
  std::vector<std::int64_t> taken{};  ///< By part.

  /// The state's parts that the mixture no longer has. They are passed on, in case they come back.
  std::vector<PartState> removed{};
};

class MixedDraws {
 public:
  struct Part {
    PartState identity;
    bool has_excerpts = false;  ///< Whether that is enough to tell its data from other data.
    std::int64_t first = 0;     ///< The number of its first sample in the whole source.
    Sampler sampler;            ///< Its epochs are the passes.
  };

  MixedDraws(std::vector<Part> parts, Schedule schedule, std::int64_t epoch_size);

  [[nodiscard]] std::int64_t epoch_size() const { return epoch_size_; }

  /// `offsets` may be null. The time that this takes does not depend on the place.
  [[nodiscard]] std::int64_t sample_at(Place place, const MixtureOffsets* offsets) const;

  /// With a window shuffle, how far that sample is along its part's tracks, from 0 to 1.
  [[nodiscard]] double along_tracks(Place place, const MixtureOffsets* offsets) const;

  /// Another sample of the same part.
  [[nodiscard]] std::int64_t replacement(std::int64_t bad, Place place, int attempt) const;

  /// The draws before a cursor, in all and by part.
  [[nodiscard]] std::int64_t drawn(const Cursor& cursor) const;
  [[nodiscard]] std::vector<PartState> parts_at(const Cursor& cursor) const;

  /// Throws PipelineError if a place lies so far away that its draw can't be numbered.
  void require_reachable(Place place) const;

  /// The offsets with which `cursor` is where the state's parts are, or null if none are needed.
  /// Throws PipelineError if the data of a part is not the state's.
  [[nodiscard]] std::shared_ptr<const MixtureOffsets> offsets_for(const State& state,
                                                                  Cursor cursor) const;

  /// The offsets with which `place` has the draw that is due at `reached`.
  [[nodiscard]] std::shared_ptr<const MixtureOffsets> offsets_to_go_on(const Cursor& reached,
                                                                       Place place) const;

 private:
  struct InPart {
    const Part& part;
    Place place;
  };

  [[nodiscard]] InPart find(Place place, const MixtureOffsets* offsets) const;
  [[nodiscard]] std::int64_t number_of(Place place, const MixtureOffsets* offsets) const;

  std::vector<Part> parts_;
  Schedule schedule_;
  std::int64_t epoch_size_;
};

}  // namespace stoker
