#pragma once

// Numbers and chunks in a file's bytes. Nothing here reads outside the file.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/tensor/packing.hpp"

namespace stoker {

/// Returns up to `size` bytes from `at` on, or fewer if the file ends first.
inline std::string_view part_of(std::string_view file, std::uint64_t at,
                                std::uint64_t size = std::string_view::npos) {
  return file.substr(std::min<std::uint64_t>(at, file.size()), size);
}

/// The unsigned number in up to 8 bytes, or 0 if the file lacks any of them.
inline std::uint64_t number_at(std::string_view file, std::uint64_t at, std::size_t size,
                               std::endian order = std::endian::little) {
  const std::string_view bytes = part_of(file, at, size);
  if (bytes.size() < size) return 0;
  std::uint64_t number = 0;
  for (std::size_t i = 0; i < size; ++i) {
    const char byte = bytes[order == std::endian::big ? i : size - 1 - i];
    number = (number << 8U) | static_cast<std::uint8_t>(byte);
  }
  return number;
}

/// How many zeros the bytes end in. An interrupted download ends in zeros if the program that wrote
/// it allocated the whole file first.
inline std::size_t trailing_zeros(std::string_view bytes) {
  return bytes.size() - (bytes.find_last_not_of('\0') + 1);
}

/// Data that lacks its end marker, and ends in this many zeros, is taken for such a download.
constexpr std::size_t kZeroedTail = 8;

struct RiffChunk {
  std::uint64_t claimed_size;

  /// From the start of the chunk's data to the end of the file.
  std::string_view rest;

  [[nodiscard]] std::string_view data() const { return rest.substr(0, claimed_size); }
};

/// The first chunk of that name in a WebP, WAV or AIFF file.
inline std::optional<RiffChunk> find_riff_chunk(std::string_view file, std::string_view name) {
  const bool is_big = file.starts_with("RIFX") || file.starts_with("FORM");
  const std::endian order = is_big ? std::endian::big : std::endian::little;
  for (std::uint64_t at = 12; at + 8 <= file.size();) {
    const std::uint64_t size = number_at(file, at + 4, 4, order);
    if (file.substr(at, 4) == name) return RiffChunk{size, file.substr(at + 8)};
    at += 8 + size + (size % 2);
  }
  return std::nullopt;
}

}  // namespace stoker
