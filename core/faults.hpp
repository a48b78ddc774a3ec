#pragma once

#include "stoker/faults.hpp"

namespace stoker {

/// A user's source or op has a bug. It is raised at once, whatever `on_error`.
class UserFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A fault of storage that waiting would not mend, such as a file that is missing or forbidden. It
/// is raised without the pauses that any other IoFault gets, whatever `on_error`.
class LastingFault : public IoFault {
 public:
  using IoFault::IoFault;
};

}  // namespace stoker
