#pragma once

// What can be said of a mixture without its data.

#include <optional>
#include <string>
#include <string_view>

#include "pipeline/spec/pipeline_spec.hpp"

namespace stoker {

/// The word in a mixture's `accept` with which labels keep their numbers.
constexpr std::string_view kAcceptClasses = "classes";

/// The column that has the number of a sample's part.
constexpr std::string_view kPartColumn = "part";

constexpr std::string_view kStreamAsPart =
    "a stream cannot be a part of a mixture, which must be able to go on from any sample of each "
    "part; use a source with a length";

/// Throws PipelineError if the source at `where` is a mixture that is wrong in itself, or is around
/// one whose weights it would lose. Those inside it must have been checked.
void check_mixing(const SourceSpec& spec, const std::string& where);

/// The mixture that a source is, or that its maps and filters are around.
std::optional<Mixture> mixture_in(const SourceSpec& spec);

/// Such as "source.parts[2].source", for the mixture at `where`.
std::string place_of_part(std::string_view where, std::size_t number);

struct PartPlace {
  std::size_t number = 0;
  std::string_view place;  ///< As `place_of_part` gives it.
};

/// The part that a source is in, if it is in one.
std::optional<PartPlace> part_around(std::string_view where);

}  // namespace stoker
