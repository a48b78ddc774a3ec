#pragma once

// BMP's run-length coding. Rows are numbered in the order that the file stores them.

#include "base/tensor/buffer.hpp"
#include "base/tensor/image.hpp"

namespace stoker {

/// Writes the palette indices in `out.rect`, which may be empty; pixels that the runs skip are 0.
/// `bits` is 4 or 8. Throws BadData if the runs end before the picture does, whatever `out.rect`.
void expand_runs(Bytes runs, unsigned bits, Extent extent, const ImageView& out);

}  // namespace stoker
