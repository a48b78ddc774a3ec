#pragma once

#include <optional>

#include "pipeline/plan/backend.hpp"
#include "pipeline/plan/plan.hpp"
#include "shm/record.hpp"

namespace stoker {

/// A private copy of a record, whose every offset and size has been checked.
struct CheckedRecord {
  // As an aggregate it would first be zeroed whole, which takes longer than all the checks.
  CheckedRecord(const Record& copied, Bytes bytes) : record(copied), payload(bytes) {}

  Record record;
  Bytes payload;
  std::optional<StepsLeft> steps;
  std::optional<PackedHeader> packed;

  [[nodiscard]] TensorType type() const { return {record.dtype, record.shape}; }
};

/// The one gate between what a worker wrote and what a kernel reads, since a kernel's fault would
/// end the user's training. Throws WorkerError. The row is checked by the batch that it names.
CheckedRecord validate(const Record& record, Bytes slot, const Plan& plan, Handoff handoff);

}  // namespace stoker
