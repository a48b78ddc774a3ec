#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "pipeline/index/index.hpp"
#include "pipeline/spec/pipeline_spec.hpp"

namespace stoker {

/// Counts tokens against a pipeline's `batch_tokens`, from the index alone, which must outlive it.
class TokenCount {
 public:
  /// One of the fields that are counted.
  struct Counted {
    std::string name;
    std::span<const double> values{};         ///< The lengths, if they are a column's numbers.
    std::span<const std::int32_t> lengths{};  ///< The lengths, if they are a column's extents.
    bool joined = false;                      ///< True for `concat`, which adds no padding.
    std::int64_t multiple_of = 1;
    std::int64_t fixed = 0;  ///< The width of every row, or 0 if the widths differ.
  };

  /// Throws PipelineError if the index does not have the lengths.
  TokenCount(const PipelineSpec& spec, const Index& index);

  [[nodiscard]] std::int64_t max() const { return max_; }
  [[nodiscard]] const std::vector<Counted>& fields() const { return fields_; }

  /// Whether samples can differ in their number of tokens.
  [[nodiscard]] bool varies() const;

  /// Says why a sample cannot go in any batch, or is empty if it can. The functions below take only
  /// samples without a fault.
  [[nodiscard]] std::string fault(std::int64_t sample) const;

  /// The tokens that a sample would take in a batch of its own, with padding. `width` counts one
  /// field, and is at least 1. `alone` is the sum over all the fields.
  [[nodiscard]] static std::int64_t width(const Counted& field, std::int64_t sample);
  [[nodiscard]] std::int64_t alone(std::int64_t sample) const;

  /// Each sample's width in each field, sample after sample.
  [[nodiscard]] std::vector<std::int32_t> widths(std::span<const std::int64_t> samples) const;

  /// The greatest width of each field among some samples.
  [[nodiscard]] std::vector<std::int64_t> widest(std::span<const std::int64_t> samples) const;

  /// Whether `sample` can replace `other` without making their batch any larger. A sample of length
  /// 0 never can, since the index gives that length to bad samples.
  [[nodiscard]] bool can_replace(std::int64_t sample, std::int64_t other,
                                 std::span<const std::int64_t> widest) const;

 private:
  std::int64_t max_;
  std::vector<Counted> fields_;
};

/// The names of the columns whose lengths or numbers a pipeline's `batch_tokens` would read.
std::vector<std::string> columns_counted(const PipelineSpec& spec);

}  // namespace stoker
