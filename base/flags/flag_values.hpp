#pragma once

// Parses the kinds of flag that both `stoker` and `stokerd` have. Each parser throws
// `PipelineError`, naming the flag.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <string>
#include <string_view>

namespace stoker {

struct FlagValue {
  std::string_view flag;
  std::string_view text;

  [[noreturn]] void refuse(std::string_view expected) const;
};

/// Adds a flag to a CLI11 app, whose text `parse` turns into `target`. The usage is such as
/// "--workers N".
void add_value(auto& app, std::string_view usage, auto& target, auto parse,
               const std::string& help) {
  const std::string names(usage.substr(0, usage.find(' ')));
  const std::string flag = names.substr(names.rfind("--"));  // Errors show the last name.
  const auto store = [&target, parse, flag](const std::string& text) {
    target = parse(FlagValue{flag, text});
  };
  app.template add_option_function<std::string>(names, store, help)
      ->type_name(std::string(usage.substr(names.size() + 1)))
      ->take_last();
}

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

/// Not empty, as an unset shell variable would leave it.
std::filesystem::path parse_path(FlagValue value);

}  // namespace stoker
