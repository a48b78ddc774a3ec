#pragma once

#include "base/tensor/buffer.hpp"

namespace stoker {

/// Throws BadData unless a file's headers show that it is of a kind which Pillow and Stoker are
/// known to read alike. The file has already been opened by its codec.
void require_same_as_pillow(Bytes file);

}  // namespace stoker
