#pragma once

#include <array>
#include <string>
#include <string_view>

#include "pipeline/spec/pipeline_spec.hpp"

namespace stoker {

/// Checks the arguments of the current op. Each check throws a PipelineError that names the op and
/// the key.
class ArgumentChecker {
 public:
  /// With an empty `key`, the error is about the op as a whole.
  [[noreturn]] void refuse(std::string_view key, std::string_view problem) const;

  void require_between(std::string_view key, double value, double least, double greatest) const;
  void require_range(std::string_view key, std::array<double, 2> range, double least,
                     double greatest) const;

  /// Returns the two numbers given. A single number stands for both.
  [[nodiscard]] std::array<double, 2> range_of(std::string_view key,
                                               const OneOrMore<double>& given) const;

 protected:
  /// Makes an op the current one. `where` is a path such as "fields.image.ops[1]". `name` is not
  /// copied.
  void set_current_op(std::string where, std::string_view name);

  [[nodiscard]] std::string place_of(std::string_view key) const;

 private:
  std::string where_;
  std::string_view name_;
};

/// Returns the number of the field called `name`. If there is none, throws a PipelineError about
/// the key `where`.
std::size_t find_field(const PipelineSpec& spec, const std::string& name, std::string_view where);

std::string_view op_name(const OpSpec& op);

}  // namespace stoker
