#pragma once

#include <memory>

#include "data/sources/source.hpp"

namespace stoker {

/// A `Tokens` source that has a separator, and so gives documents.
std::unique_ptr<Source> open_separated(const Tokens& spec, const Limits& limits);

}  // namespace stoker
