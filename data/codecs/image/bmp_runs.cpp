#include "data/codecs/image/bmp_runs.hpp"

#include <algorithm>

#include "base/system/faults.hpp"
#include "data/codecs/image/row_codec.hpp"

namespace stoker {

void expand_runs(Bytes runs, unsigned bits, Extent extent, const ImageView& out) {
  enum Escape : std::uint8_t { end_of_row, end_of_picture, jump };
  const auto take = [&](std::size_t size) {
    if (size > runs.size()) throw BadData("the BMP is cut short: its runs end before its pixels");
    const Bytes taken = runs.first(size);
    runs = runs.subspan(size);
    return taken;
  };

  // `x` stops at the width until the row's end code, and pixels beyond the width are dropped.
  int x = 0;
  int y = 0;
  const auto emit = [&](int count, auto index_of) {
    const Interval shown = overlap({x, x + count}, out.rect.x);
    for (int at = shown.begin; out.rect.y.contains(y) && at < shown.end; ++at) {
      *out.at(at, y) = index_of(static_cast<std::size_t>(at - x));
    }
    x = std::min(x + count, extent.width);
  };

  std::fill_n(out.data, out.bytes(), 0);
  while (y < extent.height - 1 || (y == extent.height - 1 && x < extent.width)) {
    const Bytes code = take(2);
    if (code[0] != 0) {
      emit(code[0], [&](std::size_t i) { return packed_sample(&code[1], i % (8 / bits), bits); });
    } else if (code[1] == end_of_row) {
      x = 0;
      ++y;
    } else if (code[1] == end_of_picture) {
      return;
    } else if (code[1] == jump) {
      const Bytes by = take(2);
      x = std::min(x + by[0], extent.width);
      y += by[1];
    } else {
      const Bytes literal = take(std::size_t{(code[1] * bits) + 15} / 16 * 2);
      emit(code[1], [&](std::size_t i) { return packed_sample(literal.data(), i, bits); });
    }
  }
}

}  // namespace stoker
