#include "data/codecs/image/upright_codec.hpp"

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace stoker {
namespace {

/// Fills `out` from `first` on, stepping `across` bytes for a column and `down` for a row. It goes
/// in bands of columns, so that a quarter turn finds the stored rows still in the cache.
template <class Size>
void gather(const std::uint8_t* first, std::ptrdiff_t across, std::ptrdiff_t down, Size size,
            const ImageView& out) {
  constexpr int kBand = 64;
  const int width = out.rect.x.size();
  for (int left = 0; left < width; left += kBand) {
    const int right = std::min(left + kBand, width);
    for (int y = 0; y < out.rect.y.size(); ++y) {
      std::uint8_t* pixel = out.at(out.rect.x.begin + left, out.rect.y.begin + y);
      for (int x = left; x < right; ++x, pixel += size) {
        std::memcpy(pixel, first + ((y * down) + (x * across)), size);
      }
    }
  }
}

}  // namespace

void UprightCodec::wrap(ImageCodec& inner, int orientation) {
  inner_ = &inner;
  swaps_ = orientation >= 5;
  mirrors_x_ = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  mirrors_y_ = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
}

Extent UprightCodec::open(Bytes file, const Limits& limits) {
  stored_extent_ = inner_->open(file, limits);
  return swaps_ ? Extent{stored_extent_.height, stored_extent_.width} : stored_extent_;
}

void UprightCodec::decode(const ImageView& out) {
  const ImageView stored = room_for(out);
  inner_->decode(stored);
  turn(stored, out);
}

void UprightCodec::decode_unchanged(const ImageView& out) {
  const ImageView stored = room_for(out);
  inner_->decode_unchanged(stored);
  turn(stored, out);
}

Rect UprightCodec::stored_rect(Rect upright) const {
  Rect rect = swaps_ ? Rect{upright.y, upright.x} : upright;
  const auto [width, height] = stored_extent_;
  if (mirrors_x_) rect.x = {width - rect.x.end, width - rect.x.begin};
  if (mirrors_y_) rect.y = {height - rect.y.end, height - rect.y.begin};
  return rect;
}

ImageView UprightCodec::room_for(const ImageView& out) {
  ImageView stored{nullptr, inner_->widen(stored_rect(out.rect)), out.channels};
  stored.data = stored_.take(stored.bytes()).data();
  return stored;
}

void UprightCodec::turn(const ImageView& stored, const ImageView& out) const {
  const Rect rect = stored_rect(out.rect);
  const std::uint8_t* const first = stored.at(mirrors_x_ ? rect.x.end - 1 : rect.x.begin,
                                              mirrors_y_ ? rect.y.end - 1 : rect.y.begin);
  std::ptrdiff_t across = mirrors_x_ ? -stored.channels : stored.channels;
  std::ptrdiff_t down = static_cast<std::ptrdiff_t>(stored.pitch()) * (mirrors_y_ ? -1 : 1);
  if (swaps_) std::swap(across, down);
  switch (out.channels) {
    case 1: gather(first, across, down, std::integral_constant<std::size_t, 1>{}, out); break;
    case 3: gather(first, across, down, std::integral_constant<std::size_t, 3>{}, out); break;
    default: gather(first, across, down, static_cast<std::size_t>(out.channels), out);
  }
}

}  // namespace stoker
