#include "pipeline/order/weights.hpp"

#include <bit>
#include <cmath>
#include <unordered_map>

#include "base/text/json.hpp"
#include "base/text/text.hpp"

namespace stoker {

Weights::Weights(const std::string& name, const Index& index) : index_(&index) {
  if (name != kBalanced) {
    values_ = require_values(index, "weights", name);
    column_ = name;
  } else if (index.labels().empty()) {
    refuse("weights", R"("balanced" needs classes, and the source has no label that is a class's )"
                      "name or a whole number from 0 up (a source of your own needs label())");
  }
}

std::string Weights::fault(std::int64_t sample) const {
  if (column_.empty()) {
    return index_->label(sample) == Index::kNoLabel ? "it has no class to be balanced by" : "";
  }
  const double weight = values_[to_size(sample)];
  if (std::isfinite(weight) && weight >= 0) return {};
  return fmt::format("its weight \"{}\" is {}", column_,
                     std::isnan(weight) ? "missing or not a number"
                                        : fmt::format("{}, not a finite number from 0 up", weight));
}

std::vector<double> Weights::ends(const Subset& subset) const {
  std::unordered_map<std::int32_t, double> class_sizes;
  if (column_.empty()) {
    subset.for_each([&](std::int64_t sample) { ++class_sizes[index_->label(sample)]; });
  }
  std::vector<double> ends;
  ends.reserve(to_size(subset.size()));
  double sum = 0;
  subset.for_each([&](std::int64_t sample) {
    sum += column_.empty() ? 1 / class_sizes[index_->label(sample)] : values_[to_size(sample)];
    ends.push_back(sum);
  });
  if (sum > 0 && std::isfinite(sum)) return ends;
  refuse("weights", fmt::format("those in \"{}\" add up to {} over the {} samples in use", column_,
                                sum, subset.size()));
}

std::string Weights::identity() const {
  if (column_.empty()) return std::string(kBalanced);  // The labels are in the fingerprint.
  Hash hash;
  for (const double value : values_) {
    hash.add(std::bit_cast<std::uint64_t>(std::isnan(value) ? -1 : value));
  }
  return fmt::format("a column ({:016x})", hash.value());
}

}  // namespace stoker
