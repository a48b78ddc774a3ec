#pragma once

// What a source's file defines.

#include <memory>
#include <string_view>

#include "data/sources/source.hpp"

namespace stoker {

/// A built-in source. Its name and its arguments come from the aggregate `Spec`.
template <class Spec>
struct SourceKind {
  std::string_view summary;  ///< One sentence, which becomes the Python class's docstring.

  /// Must not touch any file.
  std::unique_ptr<Source> (*open)(const Spec& spec, const Limits& limits);
};

/// The usual `open`: constructs a `Reader` from the same arguments.
template <class Reader, class Spec>
std::unique_ptr<Source> open_as(const Spec& spec, const Limits& limits) {
  return std::make_unique<Reader>(spec, limits);
}

namespace kinds {
#define STOKER_DECLARE_SOURCE(Name) STOKER_DECLARE_KIND(SourceKind, Name)
STOKER_SOURCES(STOKER_DECLARE_SOURCE)
}  // namespace kinds

}  // namespace stoker
