#include "cli/output/drawing.hpp"

#include <algorithm>

namespace stoker::cli {
namespace {

constexpr Paint kBlackPaint = {0, 0, 0};

constexpr int kGlyphWidth = 3;
constexpr int kGlyphHeight = 5;
constexpr int kGlyphScale = 2;
constexpr std::size_t kLongestCaption = 16;

// Each octal digit is a row of a glyph, from the top.
constexpr std::array<std::uint16_t, 10> kDigitGlyphs = {075557, 026227, 071747, 071317, 055711,
                                                        074717, 074757, 071122, 075757, 075717};
constexpr std::array<std::uint16_t, 26> kLetterGlyphs = {
    025755, 065656, 034443, 065556, 074647, 074644, 034553, 055755, 072227,
    011152, 055655, 044447, 057755, 065555, 025552, 065644, 025563, 065655,
    034216, 072222, 055557, 055552, 055775, 055255, 055222, 071247};
constexpr std::uint16_t kDashGlyph = 000700;
constexpr std::uint16_t kUnknownGlyph = 061202;

std::uint16_t glyph_of(char c) {
  if (c >= '0' && c <= '9') return kDigitGlyphs.at(static_cast<std::size_t>(c - '0'));
  if (c >= 'a' && c <= 'z') return kLetterGlyphs.at(static_cast<std::size_t>(c - 'a'));
  if (c >= 'A' && c <= 'Z') return kLetterGlyphs.at(static_cast<std::size_t>(c - 'A'));
  if (c == ' ' || c == '_') return 0;
  return c == '-' ? kDashGlyph : kUnknownGlyph;
}

}  // namespace

Paint paint_for(std::int64_t number) {
  constexpr auto kPaints = std::to_array<Paint>({{255, 80, 80},
                                                 {80, 255, 80},
                                                 {90, 160, 255},
                                                 {255, 230, 50},
                                                 {255, 100, 255},
                                                 {60, 240, 240},
                                                 {255, 160, 40},
                                                 {190, 150, 255},
                                                 {255, 255, 255}});
  return kPaints.at(static_cast<std::uint64_t>(number) % kPaints.size());
}

void fill(Picture& picture, Area area, Paint paint) {
  const int right = std::min(area.right, static_cast<int>(picture.width()));
  const int bottom = std::min(area.bottom, static_cast<int>(picture.height()));
  for (int y = std::max(area.top, 0); y < bottom; ++y) {
    for (int x = std::max(area.left, 0); x < right; ++x) {
      std::ranges::copy(paint,
                        picture.at(static_cast<std::size_t>(x), static_cast<std::size_t>(y)));
    }
  }
}

void frame(Picture& picture, Area area, Paint paint) {
  constexpr int kThickness = 2;
  const auto [left, top, right, bottom] = area;
  fill(picture, {left, top, right, top + kThickness}, paint);
  fill(picture, {left, bottom - kThickness, right, bottom}, paint);
  fill(picture, {left, top, left + kThickness, bottom}, paint);
  fill(picture, {right - kThickness, top, right, bottom}, paint);
}

void dot(Picture& picture, int x, int y, Paint paint) {
  fill(picture, {x - 3, y - 3, x + 4, y + 4}, kBlackPaint);
  fill(picture, {x - 2, y - 2, x + 3, y + 3}, paint);
}

void caption(Picture& picture, Area area, std::string_view text, Paint paint) {
  constexpr int kAdvance = (kGlyphWidth + 1) * kGlyphScale;
  constexpr int kHeight = (kGlyphHeight + 2) * kGlyphScale;
  text = text.substr(0, kLongestCaption);
  const int width = (static_cast<int>(text.size()) * kAdvance) + kGlyphScale;
  int left = std::max(0, std::min(area.left, static_cast<int>(picture.width()) - width));
  const int top = area.top >= kHeight ? area.top - kHeight : area.top;
  fill(picture, {left, top, left + width, top + kHeight}, paint);
  for (const char c : text) {
    for (int bit = 0; bit < kGlyphWidth * kGlyphHeight; ++bit) {
      if ((glyph_of(c) >> bit & 1) == 0) continue;
      const int x = left + ((kGlyphWidth - (bit % kGlyphWidth)) * kGlyphScale);
      const int y = top + ((kGlyphHeight - (bit / kGlyphWidth)) * kGlyphScale);
      fill(picture, {x, y, x + kGlyphScale, y + kGlyphScale}, kBlackPaint);
    }
    left += kAdvance;
  }
}

}  // namespace stoker::cli
