#include "base/flags/flag_values.hpp"

#include <fmt/format.h>

#include <cmath>
#include <string>

#include "base/text/characters.hpp"
#include "base/text/parse.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

/// 0 if it is not a unit.
double bytes_in_unit(std::string_view text) {
  const std::string unit = lower_case(text.substr(text.starts_with(' ') ? 1 : 0));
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

void FlagValue::refuse(std::string_view expected) const {
  throw PipelineError(fmt::format("{}: expected {}, found \"{}\"", flag, expected, text));
}

std::int64_t parse_integer(FlagValue value, std::int64_t least, std::int64_t most) {
  const auto number = parse_number<std::int64_t>(value.text);
  if (!number || *number < least) value.refuse(fmt::format("a whole number of {} or more", least));
  if (*number > most) value.refuse(fmt::format("at most {}", most));
  return *number;
}

double parse_seconds(FlagValue value) {
  const double seconds = parse_number<double>(value.text).value_or(0);
  if (!std::isfinite(seconds) || seconds <= 0) value.refuse("a number of seconds above 0");
  return seconds;
}

std::size_t parse_size(FlagValue value) {
  const std::string_view digits = value.text.substr(0, value.text.find_first_not_of("0123456789."));
  const double bytes =
      parse_number<double>(digits).value_or(0) * bytes_in_unit(value.text.substr(digits.size()));
  if (bytes < 1 || bytes > 0x1p62) value.refuse("a size such as 512MiB or 1.5GiB");
  return static_cast<std::size_t>(bytes);
}

std::filesystem::path parse_path(FlagValue value) {
  if (value.text.empty()) value.refuse("a path");
  return value.text;
}

}  // namespace stoker
