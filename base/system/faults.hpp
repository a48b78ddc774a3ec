#pragma once

#include <string>

#include "stoker/errors.hpp"
#include "stoker/faults.hpp"

namespace stoker {

constexpr const char* kFileChanged =
    "the file has changed since the loader was made (make a new one to read it)";

/// A user's source or op has a bug. It is raised at once, whatever `on_error`.
class UserFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A fault of storage that waiting would not mend, such as a file that is forbidden or has changed.
/// It is raised without the pauses that any other IoFault gets, whatever `on_error`.
class LastingFault : public IoFault {
 public:
  using IoFault::IoFault;
};

/// There is no such file. Only one that a listing has found is expected to come back.
class MissingFile : public LastingFault {
 public:
  MissingFile(const std::string& message, bool with_its_folder)
      : LastingFault(message), with_its_folder_(with_its_folder) {}

  /// That is how a disk looks while it is not mounted.
  [[nodiscard]] bool with_its_folder() const { return with_its_folder_; }

 private:
  bool with_its_folder_;
};

/// Listing failed for a fault of storage that may pass, so it is worth another try.
class ListingFault : public PipelineError {
 public:
  using PipelineError::PipelineError;
};

}  // namespace stoker
