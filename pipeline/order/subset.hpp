#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "pipeline/spec/pipeline_spec.hpp"

namespace stoker {

/// The samples that a pipeline uses. A "member" is an index into the subset, and a "sample" an
/// index into the source. A split keeps the source's order, and takes no memory for each sample.
class Subset {
 public:
  using Visitor = std::function<void(std::int64_t sample)>;

  /// Throws PipelineError if it is empty, or lists a sample that the source does not have.
  Subset(const SubsetSpec& spec, std::int64_t samples);

  /// The same samples, each once and in the source's order.
  [[nodiscard]] Subset each_once() const;

  [[nodiscard]] std::int64_t size() const { return end_ - begin_ - std::ssize(kept_before_); }

  /// The sample that a member stands for, in logarithmic time at most.
  [[nodiscard]] std::int64_t at(std::int64_t member) const;

  /// Visits the members in order, faster than `at` would.
  void for_each(const Visitor& visit) const;

  /// Removes these members, given in ascending order, and renumbers the others. Call it only once.
  void leave_out(std::vector<std::int64_t> members);

  /// A description by which a saved state recognises this subset. Empty for the whole source.
  [[nodiscard]] const std::string& identity() const { return identity_; }

 private:
  void narrow(const Selection& selection, const std::string& key);
  [[nodiscard]] bool has_list() const;
  [[nodiscard]] std::int64_t in_source(std::int64_t selected) const;

  std::shared_ptr<const Subset> wider_;  ///< What this one selects from. Null for the source.
  std::int64_t samples_;                 ///< The size of that.
  std::vector<std::int64_t> listed_;

  /// For a split, its range of shuffled positions. Otherwise 0 and the number of members.
  std::int64_t begin_ = 0;
  std::int64_t end_;
  std::uint64_t key_ = 0;

  std::vector<std::int64_t> kept_before_;  ///< For each removed member, how many before it remain.
  std::string identity_;
};

}  // namespace stoker
