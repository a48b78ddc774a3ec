#pragma once

#include "base/tensor/buffer.hpp"

namespace stoker {

/// Throws BadData unless a file's headers show that it is of a kind which Pillow and Stoker are
/// known to read alike. It does not look for damage in the coded pixels.
void require_same_as_pillow(Bytes file);

}  // namespace stoker
