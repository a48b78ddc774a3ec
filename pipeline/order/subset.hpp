#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "pipeline/spec/order_spec.hpp"

namespace stoker {

/// The samples that a pipeline uses, numbered from 0 as its members. Those of a split keep their
/// order, and take no memory.
class Subset {
 public:
  using Visitor = std::function<void(std::int64_t sample)>;

  /// Throws PipelineError if it is empty, or lists a sample that the source does not have.
  Subset(const SubsetSpec& spec, std::int64_t samples);

  /// The same samples, each once and in the source's order.
  [[nodiscard]] Subset each_once() const;

  [[nodiscard]] std::int64_t size() const { return end_ - begin_ - std::ssize(kept_before_); }

  /// A member's place in the source, in logarithmic time at most.
  [[nodiscard]] std::int64_t at(std::int64_t member) const;

  /// Visits the members in order, faster than `at` would.
  void for_each(const Visitor& visit) const;

  /// Once: takes out these members, given in ascending order, and renumbers the others.
  void leave_out(std::vector<std::int64_t> members);

  /// What tells it from other subsets of the source, in a state. Empty for the whole source.
  [[nodiscard]] const std::string& identity() const { return identity_; }

 private:
  void narrow(const Selection& selection, const std::string& key);
  [[nodiscard]] bool has_list() const;
  [[nodiscard]] std::int64_t in_source(std::int64_t selected) const;

  std::shared_ptr<const Subset> wider_;  ///< What this one selects from. Null for the source.
  std::int64_t samples_;                 ///< The size of that.
  std::vector<std::int64_t> listed_;

  /// The tickets of a split's members, or else all the numbers of the members.
  std::int64_t begin_ = 0;
  std::int64_t end_;
  std::uint64_t key_ = 0;

  std::vector<std::int64_t> kept_before_;  ///< For each member that is left out.
  std::string identity_;
};

}  // namespace stoker
