#pragma once

// A stream's steps are planned from how many items its lanes have given. So a filter cannot be a
// source around it: it must drop items as they are drawn, and any map inside it runs there too.

#include <memory>
#include <string>
#include <vector>

#include "base/math/random.hpp"
#include "stoker/extension.hpp"

namespace stoker {

/// The function of a map or of a filter, which must outlive the stream.
struct StreamStep {
  UserMap* map = nullptr;
  UserFilter* filter = nullptr;
  std::string name;
  std::string where;                 ///< Its place in the pipeline.
  std::vector<std::string> columns;  ///< Those that it gets, or empty for all.
  std::vector<std::string> classes{};
};

/// The items of `stream` that get through the steps, which are in the order that they run. `key`
/// is that of the stream's random numbers, so that it gives the items that it would give alone.
std::unique_ptr<UserStream> filter_stream(std::unique_ptr<UserStream> stream, Hash key,
                                          std::vector<StreamStep> steps);

}  // namespace stoker
