#pragma once

// Reads the values of flags. Each function throws `PipelineError`, naming the flag.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <string_view>

#include "stoker/options.hpp"

namespace stoker::cli {

struct FlagValue {
  std::string_view flag;
  std::string_view text;
};

/// Always decimal, so that "010" is ten.
std::int64_t parse_integer(FlagValue value, std::int64_t least, std::int64_t most);

template <class T, T Least>
T parse_count(FlagValue value) {
  return static_cast<T>(parse_integer(value, Least, std::numeric_limits<T>::max()));
}

/// Finite and above zero.
double parse_seconds(FlagValue value);

/// Bytes, or a number and a unit. "512M" and "512MiB" are powers of 1024, and "512MB" of 1000.
std::size_t parse_size(FlagValue value);

/// "R/W" or "env".
Shard parse_shard(FlagValue value);

Device parse_device(FlagValue value);
JpegMode parse_jpeg_mode(FlagValue value);

/// Not empty, as an unset shell variable would leave it.
std::filesystem::path parse_path(FlagValue value);

}  // namespace stoker::cli
