#pragma once

#include <array>
#include <string>
#include <string_view>

#include "pipeline/spec/pipeline_spec.hpp"

namespace stoker {

/// Refuses the arguments of one op after another, by throwing PipelineError that names the key.
class ArgumentChecker {
 public:
  /// About the current op, or about one of its keys.
  [[noreturn]] void refuse(std::string_view key, std::string_view problem) const;

  void require_between(std::string_view key, double value, double least, double greatest) const;
  void require_range(std::string_view key, std::array<double, 2> range, double least,
                     double greatest) const;

  /// Two numbers, or one twice.
  [[nodiscard]] std::array<double, 2> range_of(std::string_view key,
                                               const OneOrMore<double>& given) const;

 protected:
  /// `where` is as "fields.image.ops[1]". The name must outlive the op's turn.
  void turn_to(std::string where, std::string_view name);

  [[nodiscard]] std::string place_of(std::string_view key) const;

 private:
  std::string where_;
  std::string_view name_;
};

/// The number of the field that the key `where` names. Throws PipelineError.
std::size_t find_field(const PipelineSpec& spec, const std::string& name, std::string_view where);

std::string_view op_name(const OpSpec& op);

}  // namespace stoker
