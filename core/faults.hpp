#pragma once

#include "stoker/faults.hpp"

namespace stoker {

/// A user's source or op has a bug. It is raised at once, whatever `on_error`.
class UserFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace stoker
