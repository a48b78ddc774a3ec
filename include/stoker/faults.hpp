#pragma once

// What sources, codecs and ops throw about one sample. The loader adds the sample's name, and the
// training loop sees a `SampleError`.

#include <stdexcept>

#include "stoker/export.hpp"

namespace stoker {

/// The sample's bytes are bad, so reading it again would not help. `on_error` says what happens.
class STOKER_API BadData : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Storage failed, which may be temporary. The read is retried for `Options::timeout`, and then the
/// error is raised, whatever `on_error` says.
class STOKER_API IoFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace stoker
