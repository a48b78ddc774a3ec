#include "base/flags/flag_values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>

#include "stoker/errors.hpp"

namespace stoker::cli {
namespace {

[[noreturn]] void refuse(FlagValue value, std::string_view expected) {
  throw PipelineError(
      fmt::format("{}: expected {}, found \"{}\"", value.flag, expected, value.text));
}

template <class T>
std::optional<T> number_in(std::string_view text) {
  T number{};
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || stop != text.data() + text.size()) return std::nullopt;
  return number;
}

/// 0 if it is not a unit.
double bytes_in_unit(std::string_view text) {
  std::string unit(text.substr(text.starts_with(' ') ? 1 : 0));
  std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::tolower(c); });
  if (unit.empty() || unit == "b") return 1;
  const std::size_t prefix = std::string_view("kmgt").find(unit.front());
  const std::string rest = unit.substr(1);
  if (prefix == std::string_view::npos ||
      (!rest.empty() && rest != "i" && rest != "ib" && rest != "b")) {
    return 0;
  }
  return std::pow(rest == "b" ? 1000 : 1024, prefix + 1);
}

}  // namespace

std::int64_t parse_integer(FlagValue value, std::int64_t least, std::int64_t most) {
  const auto number = number_in<std::int64_t>(value.text);
  if (!number || *number < least) refuse(value, fmt::format("a whole number of {} or more", least));
  if (*number > most) refuse(value, fmt::format("at most {}", most));
  return *number;
}

double parse_seconds(FlagValue value) {
  const double seconds = number_in<double>(value.text).value_or(0);
  if (!std::isfinite(seconds) || seconds <= 0) refuse(value, "a number of seconds above 0");
  return seconds;
}

std::size_t parse_size(FlagValue value) {
  const std::string_view digits = value.text.substr(0, value.text.find_first_not_of("0123456789."));
  const double bytes =
      number_in<double>(digits).value_or(0) * bytes_in_unit(value.text.substr(digits.size()));
  if (bytes < 1 || bytes > 0x1p62) refuse(value, "a size such as 512MiB or 1.5GiB");
  return static_cast<std::size_t>(bytes);
}

Shard parse_shard(FlagValue value) {
  if (value.text == "env") return Shard::from_environment();
  const std::size_t slash = value.text.find('/');
  if (slash != std::string_view::npos) {
    const int rank = number_in<int>(value.text.substr(0, slash)).value_or(-1);
    const int world = number_in<int>(value.text.substr(slash + 1)).value_or(0);
    if (rank >= 0 && rank < world) return {.rank = rank, .world = world};
  }
  refuse(value, "env, or RANK/WORLD with ranks counted from 0, such as 0/4 to 3/4");
}

Device parse_device(FlagValue value) {
  try {
    return {value.text};
  } catch (const PipelineError&) {
    refuse(value, "auto, cpu, cuda or cuda:N");
  }
}

JpegMode parse_jpeg_mode(FlagValue value) {
  const auto names = names_of(JpegMode{});
  const auto found = std::ranges::find(names, value.text);
  if (found == names.end()) refuse(value, "auto, workers or gpu");
  return static_cast<JpegMode>(found - names.begin());
}

std::filesystem::path parse_path(FlagValue value) {
  if (value.text.empty()) refuse(value, "a path");
  return value.text;
}

}  // namespace stoker::cli
