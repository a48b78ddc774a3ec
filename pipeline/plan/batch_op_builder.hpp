#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/plan/op_kind.hpp"
#include "pipeline/plan/plan.hpp"
#include "pipeline/spec/argument_checker.hpp"

namespace stoker {

/// Adds batch ops to a plan whose fields are already compiled.
class BatchOpBuilder : public ArgumentChecker {
 public:
  struct Labels {
    std::string field;
    std::optional<int> classes;
    double smoothing = 0;

    bool operator==(const Labels&) const = default;
  };

  /// `classes` is the number of classes that the source names.
  BatchOpBuilder(const PipelineSpec& spec, std::size_t classes, Plan& plan)
      : spec_(spec), classes_(classes), plan_(plan) {}

  void add(const BatchOp& op);

  // The rest is for the ops' `compile` functions.

  [[nodiscard]] const FieldPlan& field(std::size_t number) const { return plan_.fields[number]; }

  /// Turns the labels into probabilities, which can be mixed. Every op must ask for the same.
  void soften(const Labels& labels);

  /// The numbers of the fields with these names, or of all image fields if no name is given.
  [[nodiscard]] std::vector<std::size_t> find_images(const std::vector<std::string>& names) const;

  /// The builder fills in `choice.share`.
  void add_mix(MixChoice choice);

 private:
  void compile_at(const OneOf& op, const std::string& where);
  template <class Op>
  void compile_at(const Op& op, const std::string& where);

  const PipelineSpec& spec_;
  std::size_t classes_;
  Plan& plan_;
  std::optional<Labels> labels_;
  double share_ = 1;  ///< The share of batches for which the current op is chosen.
};

}  // namespace stoker
