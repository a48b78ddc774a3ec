#include "base/text/text.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <system_error>
#include <utility>
#include <vector>

#include "base/text/characters.hpp"
#include "base/text/encoding.hpp"

namespace stoker {
namespace {

bool is_printable(char32_t code) {
  const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool breaks_line = code == 0x2028 || code == 0x2029;
  return !is_control && !breaks_line;
}

/// PyTorch's names for some things, each with Stoker's name, which is suggested in its place.
constexpr auto kOtherNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"random_horizontal_flip", "random_flip"},
    {"trivial_augment_wide", "trivial_augment"},
    {"smoothing", "label_smoothing"},
    {"to_tensor", "normalize"},
    {"drop_last", "last_batch"},
    {"drop", "discard"},
    {"transform", "ops"},
    {"root", "path"},
});

/// Levenshtein's distance.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (c == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  Utf8Characters characters(text);
  while (const auto character = characters.next()) {
    if (character->code && is_printable(*character->code)) {
      result += character->bytes;
      continue;
    }
    for (const char c : character->bytes) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
  }
  return result;
}

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} byte{}", bytes, bytes == 1 ? "" : "s");
  constexpr std::array units = {"KiB", "MiB", "GiB", "TiB"};
  double value = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; value >= 1024 && unit + 1 < units.size(); ++unit) value /= 1024;
  return fmt::format("{:.1f} {}", value, units[unit]);
}

std::string format_size(std::int64_t width, std::int64_t height) {
  return fmt::format("{} wide and {} high", width, height);
}

std::string list_of(std::span<const std::string_view> names, std::string_view last) {
  std::string result;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (i > 0) result += i + 1 < names.size() ? ", " : fmt::format(" {} ", last);
    result += fmt::format("\"{}\"", names[i]);
  }
  return result;
}

std::string suggestion(std::string_view name, std::span<const std::string_view> known) {
  if (known.empty()) return "there are none here";
  name = name.substr(0, 100);
  for (const auto& [theirs, ours] : kOtherNames) {
    if (name == theirs && std::ranges::count(known, ours) > 0) name = ours;
  }
  const auto distance_to = [&](std::string_view other) {
    return edit_distance(lower_case(name), lower_case(other));
  };
  const auto nearest = *std::ranges::min_element(known, {}, distance_to);
  if (2 * distance_to(nearest) <= std::max(name.size(), nearest.size())) {
    return fmt::format("did you mean \"{}\"?", nearest);
  }
  return "expected " + list_of(known);
}

std::string system_message(int error) { return std::generic_category().message(error); }

}  // namespace stoker
