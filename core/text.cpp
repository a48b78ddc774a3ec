#include "core/text.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <system_error>
#include <utility>
#include <vector>

namespace stoker {
namespace {

/// The length of the printable character that starts `text`, or 0 if none does.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const std::size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (text.size() < length) return 0;
  std::uint32_t code = lead & (0x7fU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xc0U) != 0x80) return 0;
    code = code << 6U | (next & 0x3fU);
  }
  // Below these are overlong forms, and the C1 controls.
  constexpr std::array<std::uint32_t, 5> least = {0, 0, 0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  const bool breaks_line = code == 0x2028 || code == 0x2029;
  return code < least[length] || code > 0x10ffff || surrogate || breaks_line ? 0 : length;
}

/// What PyTorch calls some things.
constexpr auto kOtherNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"random_horizontal_flip", "random_flip"},
    {"trivial_augment_wide", "trivial_augment"},
    {"smoothing", "label_smoothing"},
    {"to_tensor", "normalize"},
    {"drop_last", "last_batch"},
    {"transform", "ops"},
    {"root", "path"},
});

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

/// Levenshtein's distance, blind to case.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (lower(c) == lower(b[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length == 0) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string lower_ascii(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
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
  const auto nearest = *std::ranges::min_element(
      known, {}, [&](std::string_view other) { return edit_distance(name, other); });
  const std::size_t longer = std::max(name.size(), nearest.size());
  if (2 * edit_distance(name, nearest) <= longer) {
    return fmt::format("did you mean \"{}\"?", nearest);
  }
  return "expected " + list_of(known);
}

std::string system_message(int error) { return std::generic_category().message(error); }

}  // namespace stoker
