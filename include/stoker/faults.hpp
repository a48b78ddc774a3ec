#pragma once

// What sources, codecs and ops throw about one sample. The loader adds the sample's name, and the
// training loop sees a `SampleError`.

#include <stdexcept>

#include "stoker/export.hpp"

namespace stoker {

/// The sample's bytes are bad, and would be on any try. `on_error` decides what follows.
class STOKER_API BadData : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Storage failed. That depends on timing, so it is retried for `Options::timeout` and then raised,
/// whatever `on_error`.
class STOKER_API IoFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace stoker
