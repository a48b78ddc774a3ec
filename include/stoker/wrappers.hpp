#pragma once

// Sources around sources. The inner one may be built in, your own, or another of these.

#include <string>
#include <string_view>
#include <vector>

#include "stoker/arguments.hpp"

namespace stoker {

/// The samples that a function of your worker program makes of a source's whole samples.
///
/// The source's classes, and the numbers and lengths that weights and token budgets use, are kept
/// if the function leaves them alone in a few trial samples. That is checked in each sample that is
/// loaded. Otherwise all workers find them by calling the function, when the loader is made.
struct Map {
  Description source{};
  Description function{};

  /// The columns to read for the function. Empty means all of them.
  std::vector<std::string> columns{};

  /// Columns whose numbers or lengths the function changes, though perhaps only in rare samples.
  std::vector<std::string> changes{};

  /// The names of the classes, if the function numbers them anew.
  std::vector<std::string> classes{};

  static constexpr std::string_view name = "map";
  void describe(Arguments& argument) {
    argument.required("source", source);
    argument.required("function", function);
    argument("columns", columns);
    argument("changes", changes);
    argument("classes", classes);
  }
};

/// The samples of a source for which a function of your worker program is true, in their order and
/// numbered from 0. All workers find them when the loader is made.
struct Filter {
  Description source{};
  Description function{};

  /// The columns to read for the function. Empty means all of them.
  std::vector<std::string> columns{};

  static constexpr std::string_view name = "filter";
  void describe(Arguments& argument) {
    argument.required("source", source);
    argument.required("function", function);
    argument("columns", columns);
  }
};

}  // namespace stoker
