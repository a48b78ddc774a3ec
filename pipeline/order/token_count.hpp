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
    std::size_t column = 0;
    std::span<const double> values{};  ///< The lengths, if they are a column's numbers.
    bool joined = false;               ///< By `concat`, so that it has no padding.
    std::int64_t multiple_of = 1;
    std::int64_t fixed = 0;  ///< The width of every row, if that is not 0.
  };

  /// Throws PipelineError if the index does not have the lengths.
  TokenCount(const PipelineSpec& spec, const Index& index);

  [[nodiscard]] std::int64_t max() const { return max_; }
  [[nodiscard]] const std::vector<Counted>& fields() const { return fields_; }

  /// Whether samples can differ in what they take.
  [[nodiscard]] bool varies() const;

  /// Why a sample can be in no batch, or nothing. The rest is for samples without a fault.
  [[nodiscard]] std::string fault(std::int64_t sample) const;

  /// The tokens that a sample would take in a batch of its own: in one field, at least 1; in all.
  [[nodiscard]] std::int64_t width(const Counted& field, std::int64_t sample) const;
  [[nodiscard]] std::int64_t alone(std::int64_t sample) const;

  /// The greatest width of each field among some samples.
  [[nodiscard]] std::vector<std::int64_t> widest(std::span<const std::int64_t> samples) const;

  /// Whether a sample can take the row of another without making their batch any larger. One that
  /// is empty cannot, since the index gives that length to bad samples.
  [[nodiscard]] bool can_replace(std::int64_t sample, std::int64_t other,
                                 std::span<const std::int64_t> widest) const;

 private:
  [[nodiscard]] std::int64_t length(const Counted& field, std::int64_t sample) const;

  const Index* index_;
  std::int64_t max_;
  std::vector<Counted> fields_;
};

}  // namespace stoker
