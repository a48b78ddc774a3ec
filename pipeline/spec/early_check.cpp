#include "pipeline/spec/early_check.hpp"

#include <algorithm>
#include <span>

#include "pipeline/plan/field_builder.hpp"
#include "pipeline/plan/follow.hpp"

namespace stoker {
namespace {

/// The column is not known yet, so assume a type that these ops accept, if they accept any.
ValueType assumed_input(std::span<const OpSpec> ops) {
  const auto any_takes = [&](OpTraits::Input input) {
    return std::ranges::any_of(ops, [&](const OpSpec& op) { return traits_of(op).input == input; });
  };
  if (any_takes(OpTraits::Input::file)) return {};
  if (any_takes(OpTraits::Input::text_or_integers)) return {true, DType::uint8};
  return {true};
}

/// Compiles each run of built-in ops by itself, since the result of a user's op is not known yet.
void check_runs(const FieldSpec& field) {
  PipelineSpec widest_limits;
  widest_limits.limits.sample_bytes = kMostSampleBytes;
  const std::span<const OpSpec> ops = field.ops;
  for (std::size_t at = 0; at < ops.size(); ++at) {
    std::size_t end = at;
    while (end < ops.size() && !std::holds_alternative<UserSpec>(ops[end])) ++end;
    FieldBuilder builder(widest_limits, field, assumed_input(ops.subspan(at, end - at)));
    for (; at < end; ++at) {
      builder.begin_op(at);
      compile_op(ops[at], builder);
    }
  }
}

}  // namespace

void check_early(const PipelineSpec& spec) {
  for (const FieldSpec& field : spec.fields) {
    if (std::ranges::count(spec.fields, field.follow, &FieldSpec::name) > 0) {
      find_leader(spec, field);
    }
    check_runs(field);
  }
}

}  // namespace stoker
