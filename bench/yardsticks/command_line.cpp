#include "bench/yardsticks/command_line.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <charconv>
#include <cstdio>
#include <stdexcept>
#include <system_error>

namespace stoker::yardstick {
namespace {

template <typename Number>
Number parse_positive(const std::string& text) {
  Number value{};
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, value);
  if (error != std::errc{} || end != last || !(value > 0)) {
    throw std::invalid_argument(fmt::format("expected a positive number, found '{}'", text));
  }
  return value;
}

}  // namespace

int run_program(const Program& program, int argc, char** argv) {
  try {
    const Arguments arguments(argv + 1, argv + argc);
    if (arguments.size() < program.required_arguments) {
      throw std::invalid_argument("too few arguments");
    }
    program.run(arguments);
    return 0;
  } catch (const std::invalid_argument& error) {
    fmt::print(stderr, "{}\nusage: {}\n", error.what(), program.usage);
    return 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}

double parse_seconds(const std::string& text) { return parse_positive<double>(text); }

int parse_count(const std::string& text) { return parse_positive<int>(text); }

void print_result(std::string_view json) {
  fmt::print("{}\n", json);
  if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "stdout");
}

}  // namespace stoker::yardstick
