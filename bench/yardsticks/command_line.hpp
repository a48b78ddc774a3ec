#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace stoker::yardstick {

using Arguments = std::vector<std::string>;

struct Program {
  std::string_view usage;
  std::size_t required_arguments = 0;
  void (*run)(const Arguments&) = nullptr;
};

// Runs the program and returns its exit status: 0, 1 if it threw, 2 for a wrong command line
// (which includes any std::invalid_argument).
int run_program(const Program& program, int argc, char** argv);

// Both throw std::invalid_argument unless the whole text is a positive number.
double parse_seconds(const std::string& text);
int parse_count(const std::string& text);

// One flushed line on stdout, so that the harness keeps it even if the program dies later.
void print_result(std::string_view json);

}  // namespace stoker::yardstick
