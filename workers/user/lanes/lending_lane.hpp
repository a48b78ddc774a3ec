#pragma once

#include <memory>
#include <vector>

#include "base/tensor/buffer.hpp"
#include "stoker/extension.hpp"

namespace stoker {

/// A column's bytes, left in the memory that they were made in.
struct Loan {
  std::size_t column = 0;
  Bytes bytes;
  std::shared_ptr<const void> owner;  ///< The bytes stay unchanged while this lives.
};

/// A lane of another language, whose values would have to be copied into a `Datum`. Copying a photo
/// takes as long as preparing it for the GPU, so this leaves such a datum empty and lends the
/// bytes.
class LendingLane : public UserLane {
 public:
  /// Those of the sample that `next` has just given.
  virtual std::vector<Loan> take_loans() = 0;
};

}  // namespace stoker
