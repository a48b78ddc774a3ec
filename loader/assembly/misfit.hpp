#pragma once

// Rows that cannot be in one tensor.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "pipeline/plan/plan.hpp"

namespace stoker {

/// The message for a sample of type `found` when the sample `other` is `expected`, with advice.
std::string describe_misfit(const FieldPlan& field, const TensorType& found, std::string_view other,
                            const TensorType& expected);

/// Counts the types of one field over a whole source, to find samples that no batch could join.
class TypeCensus {
 public:
  explicit TypeCensus(const FieldPlan& field) : field_(&field) {}

  /// Samples may be added in any order.
  void add(std::int64_t sample, const TensorType& type);

  /// How many samples differ from the most common type, and the first of them. Empty if none does.
  [[nodiscard]] std::string misfits(const Index& index) const;

 private:
  struct Group {
    std::int64_t first_sample = 0;
    TensorType first_type;
    std::int64_t samples = 0;
  };

  const FieldPlan* field_;
  std::map<std::string, Group> groups_;  ///< By the name of their common type.
};

}  // namespace stoker
