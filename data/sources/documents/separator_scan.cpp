#include "data/sources/documents/separator_scan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/system/faults.hpp"
#include "data/storage/byte_reader.hpp"

namespace stoker {
namespace {

/// A thread takes one stretch of a file at a time, and reads it in pieces that fit its cache.
constexpr std::uint64_t kBytesForThread = 16 << 20;
constexpr std::uint64_t kScannedAtOnce = 256 << 10;
constexpr std::size_t kStretchesAtOnce = 32;

/// Appends the position of each separator in `bytes`, whose first token has the position `first`.
template <class Token>
void find_separators(Bytes bytes, std::uint64_t separator, std::uint32_t first,
                     std::vector<std::uint32_t>& found) {
  // Most runs of this many tokens have none, and the compiler tests a run in a few instructions.
  constexpr std::size_t kRun = 32;
  const auto is_separator = [data = bytes.data(), wanted = static_cast<Token>(separator)](auto at) {
    Token token = 0;
    std::memcpy(&token, data + (at * sizeof token), sizeof token);
    return token == wanted;
  };
  const std::size_t count = bytes.size() / sizeof(Token);
  for (std::size_t run = 0; run < count; run += kRun) {
    if (run + kRun <= count) {
      Token hits = 0;
      for (std::size_t i = 0; i < kRun; ++i) hits |= static_cast<Token>(is_separator(run + i));
      if (hits == 0) continue;
    }
    for (std::size_t at = run; at < std::min(run + kRun, count); ++at) {
      if (is_separator(at)) found.push_back(first + static_cast<std::uint32_t>(at));
    }
  }
}

/// The positions of the separators in the stretch that begins at the token `first`, from there.
std::vector<std::uint32_t> scan_stretch(const RowBlock& tokens, std::uint64_t separator,
                                        std::uint64_t first, const Advance& advance) {
  const std::uint64_t width = tokens.stride;
  const auto find = width == 1   ? find_separators<std::uint8_t>
                    : width == 2 ? find_separators<std::uint16_t>
                    : width == 4 ? find_separators<std::uint32_t>
                                 : find_separators<std::uint64_t>;
  const std::uint64_t begin = tokens.offset + (first * width);
  const std::uint64_t size = std::min(kBytesForThread, (tokens.rows - first) * width);
  ByteReader reader(tokens.file, advance);
  std::vector<std::uint32_t> found;
  for (std::uint64_t at = 0; at < size; at += kScannedAtOnce) {
    find(reader.at(begin + at, std::min(kScannedAtOnce, size - at)), separator,
         static_cast<std::uint32_t>(at / width), found);
  }
  return found;
}

}  // namespace

std::int32_t document_length(std::uint64_t tokens) {
  if (tokens <= INT32_MAX) return static_cast<std::int32_t>(tokens);
  throw BadData(
      fmt::format("it has {} tokens in a row with no separator, and a document may have {} (is "
                  "source.separator right?)",
                  tokens, INT32_MAX));
}

Spill<std::uint8_t> scan_for_separator(const RowBlock& tokens, std::uint64_t separator, bool large,
                                       const Advance& advance) {
  const std::uint64_t stretch = kBytesForThread / tokens.stride;
  Spill<std::uint8_t> lengths;
  std::uint64_t start = 0;  // Of the document whose end has not been found yet.
  for (std::uint64_t first = 0; first < tokens.rows;) {
    const std::uint64_t left = (tokens.rows - first + stretch - 1) / stretch;
    std::vector<std::vector<std::uint32_t>> found(large ? std::min(kStretchesAtOnce, left) : 1);
    in_parallel(found.size(), advance, [&](std::size_t i, const Advance& working) {
      found[i] = scan_stretch(tokens, separator, first + (i * stretch), working);
    });
    for (const std::vector<std::uint32_t>& positions : found) {
      for (const std::uint32_t position : positions) {
        const std::uint64_t end = first + position + 1;
        const std::int32_t length = document_length(end - std::exchange(start, end));
        lengths.append(bytes_of(std::span(&length, 1)));
      }
      first += stretch;
      advance(0);
    }
    // With a wrong separator, this spares reading the rest.
    document_length(std::min(first, tokens.rows) - start);
  }
  return lengths;
}

}  // namespace stoker
