#include "data/sources/arrays/bare_tokens.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/tensor/packing.hpp"
#include "base/text/characters.hpp"
#include "data/sources/arrays/stored_array.hpp"

namespace stoker {
namespace {

constexpr std::uint64_t kSniffedBytes = 16 << 10;

/// The guesses below need at least this many numbers.
constexpr std::size_t kLeastNumbers = 64;

/// Vocabularies stay well below this.
constexpr std::uint64_t kLargestToken = 1 << 22;

std::vector<std::uint64_t> numbers_in(Bytes bytes, std::size_t width) {
  std::vector<std::uint64_t> numbers(bytes.size() / width);
  for (std::size_t i = 0; i < numbers.size(); ++i)
    std::memcpy(&numbers[i], &bytes[i * width], width);
  return numbers;
}

/// Whether the bytes look like tokens `wider` bytes wide: upper halves are nearly zero, and lower
/// halves are not.
bool looks_wider(Bytes bytes, std::size_t wider) {
  const std::vector<std::uint64_t> halves = numbers_in(bytes, wider / 2);
  std::uint64_t lower = 0;
  std::uint64_t upper = 0;
  for (std::size_t i = 0; i + 1 < halves.size(); i += 2) {
    lower = std::max(lower, halves[i]);
    upper = std::max(upper, halves[i + 1]);
  }
  return halves.size() >= 2 * kLeastNumbers && lower > 1 &&
         upper <= (wider == 4 ? std::min<std::uint64_t>(15, lower >> 12U) : 0);
}

/// Whether each number looks like two narrower tokens. Such numbers are too large for tokens, but
/// not evenly spread, as hashes would be. With a tiny vocabulary their lower halves are all tiny.
bool looks_narrower(Bytes bytes, std::size_t width) {
  const std::vector<std::uint64_t> numbers = numbers_in(bytes, width);
  const std::uint64_t half = (std::uint64_t{1} << (4 * width)) - 1;
  std::size_t large = 0;
  std::size_t pairs = 0;
  std::uint64_t largest_lower = 0;
  double lower_halves = 0;
  for (const std::uint64_t number : numbers) {
    const bool is_negative = number >> (4 * width) == half;  // Masked labels are -100, say.
    large += number >= kLargestToken && !is_negative ? 1 : 0;
    pairs += number > half && !is_negative ? 1 : 0;
    largest_lower = std::max(largest_lower, number & half);
    lower_halves += static_cast<double>(number & half) / static_cast<double>(half);
  }
  if (numbers.size() < 4 * kLeastNumbers) return false;
  return (8 * large > numbers.size() &&
          lower_halves < 0.42 * static_cast<double>(numbers.size())) ||
         (2 * pairs > numbers.size() && largest_lower < 256);
}

/// Small tokens have zero bytes and other control characters, and text has none.
bool is_text(Bytes bytes) {
  const auto is_plain = [](std::uint8_t byte) {
    return byte >= ' ' || is_space(static_cast<char>(byte));
  };
  return bytes.size() >= 4 * kLeastNumbers && std::ranges::all_of(bytes, is_plain) &&
         std::ranges::count(bytes, ' ') > 0;
}

}  // namespace

std::optional<std::string> why_not_tokens(ByteReader& reader, DType dtype) {
  if (const std::string_view other = known_format_of(reader); !other.empty()) {
    return fmt::format("it is {}", other);
  }
  const std::size_t width = size_of(dtype);
  const Bytes bytes = reader.at(0, std::min(reader.size(), kSniffedBytes));
  if (width > 1 && is_text(bytes)) return "it is text, which has not been turned into tokens";
  if (!ItemType{dtype}.is_integer()) return std::nullopt;
  const auto other_width = [&](std::size_t other) {
    return fmt::format("its numbers look like uint{}, and source.dtype says {}", 8 * other,
                       name_of(dtype));
  };
  for (std::size_t wider = 8; wider > width; wider /= 2) {
    if (looks_wider(bytes, wider)) return other_width(wider);
  }
  if (width >= 4 && looks_narrower(bytes, width)) return other_width(width / 2);
  return std::nullopt;
}

}  // namespace stoker
