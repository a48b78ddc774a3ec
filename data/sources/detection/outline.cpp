// Polygons are filled by the method of the COCO API (Dollar and Lin, 2015): an edge is traced on a
// grid five times as fine as the pixels, and switches a column on or off where it passes that
// column's centre. Here only those crossings are worked out, and not the points between them.

#include "data/sources/detection/outline.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/system/faults.hpp"
#include "base/tensor/shape.hpp"
#include "base/text/text.hpp"
#include "pipeline/index/index_array.hpp"

namespace stoker::detection {
namespace {

/// A polygon's numbers are its corners on the fine grid. Runs start with the width and the height.
enum PartTag : std::uint8_t { kPolygonPart, kRunsPart };

constexpr int kFineness = 5;

/// A column's centre lies between this point of the fine grid and the next.
constexpr int kBeforeCentre = 2;

constexpr std::size_t kMostCrossings = std::size_t{1} << 24;

struct FinePoint {
  int x;
  int y;
};

/// Where a polygon's edges cross the columns, as positions counted down each column in turn.
class Crossings {
 public:
  explicit Crossings(Extent size) : size_(size) {}

  void add_edge(FinePoint from, FinePoint to) {
    const int left = std::min(from.x, to.x);
    const int right = std::max(from.x, to.x);
    const bool is_flat = right - left >= std::abs(to.y - from.y);
    if (is_flat ? from.x > to.x : from.y > to.y) std::swap(from, to);
    for (int column = std::max(0, (left + kBeforeCentre) / kFineness); column < size_.width;
         ++column) {
      const int x = (column * kFineness) + kBeforeCentre;
      if (x >= right) break;
      add(column, is_flat ? along_flat(from, to, x) : along_steep(from, to, x));
    }
  }

  std::vector<std::int64_t> sorted() {
    std::ranges::sort(positions_);
    return std::move(positions_);
  }

 private:
  /// Negative numbers are rounded towards zero, as in the original.
  static int traced(int start, double slope, int step) {
    return static_cast<int>(start + (slope * step) + 0.5);  // NOLINT(bugprone-incorrect-roundings)
  }

  // These give the lesser y of the two points between which the edge goes from x to x + 1.

  static int along_flat(FinePoint from, FinePoint to, int x) {
    const double slope = static_cast<double>(to.y - from.y) / (to.x - from.x);
    return std::min(traced(from.y, slope, x - from.x), traced(from.y, slope, x + 1 - from.x));
  }

  static int along_steep(FinePoint from, FinePoint to, int x) {
    const double slope = static_cast<double>(to.x - from.x) / (to.y - from.y);
    int before = 0;
    for (int after = to.y - from.y; after - before > 1;) {
      const int middle = before + ((after - before) / 2);
      const bool has_crossed = (traced(from.x, slope, middle) > x) == (slope > 0);
      (has_crossed ? after : before) = middle;
    }
    return from.y + before;
  }

  void add(int column, int fine_y) {
    if (positions_.size() == kMostCrossings) {
      throw BadData(fmt::format("a polygon crosses the columns more than the limit of {} times",
                                kMostCrossings));
    }
    const int row = std::clamp((fine_y + kBeforeCentre) / kFineness, 0, size_.height);
    positions_.push_back((std::int64_t{column} * size_.height) + row);
  }

  Extent size_;
  std::vector<std::int64_t> positions_;
};

/// Sets the positions from `begin` to `end`, counted down each column in turn.
void fill_run(const MaskView& mask, std::int64_t begin, std::int64_t end) {
  const std::int64_t height = mask.size.height;
  while (begin < end) {
    const std::int64_t column = begin / height;
    const std::int64_t last_row = std::min(end - (column * height), height);
    std::uint8_t* const top = mask.origin + (column * mask.across);
    for (std::int64_t row = begin % height; row < last_row; ++row) top[row * mask.down] = 1;
    begin = (column * height) + last_row;
  }
}

void draw_polygon(Outline numbers, const MaskView& mask) {
  const std::size_t corners = numbers.size() / 2;
  const auto corner = [&](std::size_t at) {
    constexpr int kFar = kFineness * kMaxSide;
    return FinePoint{std::clamp(numbers[2 * (at % corners)], -kFar, kFar),
                     std::clamp(numbers[(2 * (at % corners)) + 1], -kFar, kFar)};
  };
  Crossings crossings(mask.size);
  for (std::size_t at = 0; at < corners; ++at) crossings.add_edge(corner(at), corner(at + 1));
  const std::vector<std::int64_t> positions = crossings.sorted();
  for (std::size_t at = 0; at + 1 < positions.size(); at += 2) {
    fill_run(mask, positions[at], positions[at + 1]);
  }
}

void draw_runs(Outline numbers, const MaskView& mask) {
  if (numbers.size() < 2) refuse_index();
  const auto [width, height] = mask.size;
  if (numbers[0] != width || numbers[1] != height) {
    throw BadData(fmt::format("its run lengths are for a picture {}, and the image is {}",
                              format_size(numbers[0], numbers[1]), format_size(width, height)));
  }
  const std::int64_t pixels = std::int64_t{width} * height;
  std::int64_t at = 0;
  for (bool is_set = false; const std::int32_t run : numbers.subspan(2)) {
    if (run < 0 || run > pixels - at) refuse_index();
    if (is_set) fill_run(mask, at, at + run);
    at += run;
    is_set = !is_set;
  }
}

}  // namespace

void OutlineWriter::add_polygon(std::span<const double> corners) {
  outline_.insert(outline_.end(), {kPolygonPart, static_cast<std::int32_t>(corners.size())});
  for (const double coordinate : corners) {
    if (std::isnan(coordinate) || std::abs(coordinate) > kMaxSide) {
      throw BadData(fmt::format("its polygon has a corner at {}", coordinate));
    }
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): as pycocotools rounds it.
    outline_.push_back(static_cast<std::int32_t>((kFineness * coordinate) + 0.5));
  }
}

void OutlineWriter::add_runs(Extent size, std::span<const double> runs) {
  outline_.insert(outline_.end(),
                  {kRunsPart, static_cast<std::int32_t>(runs.size() + 2), size.width, size.height});
  double pixels = 0;
  for (const double run : runs) {
    if (run < 0 || run > INT32_MAX || run != std::floor(run)) {
      throw BadData(fmt::format("it has a run of {} pixels", run));
    }
    outline_.push_back(static_cast<std::int32_t>(run));
    pixels += run;
  }
  if (pixels == static_cast<double>(size.width) * size.height) return;
  throw BadData(fmt::format("its runs cover {} pixels, and their size is {}", pixels,
                            format_size(size.width, size.height)));
}

// A character holds five bits of a signed number, the lowest first, and a bit that says whether
// more follow. From the fourth on, a number is the difference from the run two before it.
void OutlineWriter::add_coded_runs(Extent size, std::string_view text) {
  constexpr int kContinues = 32;
  constexpr int kSign = 16;
  std::vector<double> runs;
  double number = 0;
  double weight = 1;
  for (const char character : text) {
    const int bits = character - '0';
    if (bits < 0 || bits >= 2 * kContinues) throw BadData("its counts are not coded run lengths");
    number += weight * (bits % kContinues);
    weight *= kContinues;
    if (bits >= kContinues) continue;
    if (bits >= kSign) number -= weight;
    runs.push_back(runs.size() > 2 ? number + runs[runs.size() - 2] : number);
    number = 0;
    weight = 1;
  }
  add_runs(size, runs);
}

void draw_outline(Outline outline, const MaskView& mask) {
  while (!outline.empty()) {
    if (outline.size() < 2 || outline[1] < 0 || to_size(outline[1]) > outline.size() - 2) {
      refuse_index();
    }
    const Outline numbers = outline.subspan(2, to_size(outline[1]));
    outline[0] == kRunsPart ? draw_runs(numbers, mask) : draw_polygon(numbers, mask);
    outline = outline.subspan(2 + numbers.size());
  }
}

}  // namespace stoker::detection
