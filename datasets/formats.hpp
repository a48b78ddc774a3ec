#pragma once

// One line for each alternative of `SourceSpec`, defined in the file of that name.

#include <memory>

#include "datasets/source.hpp"

namespace stoker {

std::unique_ptr<Source> open_format(const ImageFolder& spec, const Limits& limits);

}  // namespace stoker
