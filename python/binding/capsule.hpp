#pragma once

#include <memory>
#include <string_view>

#include "parts.hpp"
#include "stoker/batch.hpp"

namespace stoker::python {

/// Makes a DLPack capsule of a field. The capsule frees its tensor unless a consumer has taken it.
/// With `copied`, the tensor is a row-major copy on the host, and does not keep the batch alive.
nb::object make_capsule(const Batch& batch, std::string_view field, bool versioned, bool copied);

/// Keeps a batch alive until `end`, even if a consumer holds its tensors for longer. This is for a
/// consumer such as JAX, which may free a tensor long after it has finished reading it.
class Loan {
 public:
  explicit Loan(const Batch& batch) : hold_(std::make_shared<Batch>(batch.share())) {}

  /// An unversioned capsule with one axis, over the elements as they lie in memory.
  [[nodiscard]] nb::object capsule(std::string_view field) const;

  void end() { *hold_ = {}; }

 private:
  std::shared_ptr<Batch> hold_;
};

}  // namespace stoker::python
