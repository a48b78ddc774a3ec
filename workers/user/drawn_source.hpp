#pragma once

#include <memory>
#include <string_view>

#include "data/sources/source.hpp"
#include "stoker/drawn.hpp"

namespace stoker {

/// What a loader puts in the place of `Drawn`, or of a pipe.
struct StoredItems {
  int store = -1;  ///< The store's descriptor, as the workers have it.

  static constexpr std::string_view name = Drawn::name;
  void describe(Arguments& argument) { argument("store", store); }
};

/// Reads the items that the parent has drawn. Throws PipelineError.
std::unique_ptr<Source> open_drawn_source(const UserSpec& spec, const Limits& limits,
                                          const std::string& where);

}  // namespace stoker
