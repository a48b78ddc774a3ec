#include "pipeline/spec/early_check.hpp"

#include <algorithm>
#include <span>

#include "pipeline/plan/field_builder.hpp"
#include "pipeline/plan/follow.hpp"

namespace stoker {
namespace {

template <class... Ops>
bool has_any(std::span<const OpSpec> ops) {
  return std::ranges::any_of(
      ops, [](const OpSpec& op) { return (std::holds_alternative<Ops>(op) || ...); });
}

/// An input that a run of built-in ops accepts, if it accepts any.
ValueType kindest_input(std::span<const OpSpec> ops) {
  if (has_any<DecodeImage, DecodeAudio, DecodeNpy>(ops)) return {};
  if (has_any<ParseInt>(ops)) return {true, DType::uint8};
  return {true};
}

/// What a user's op gives is as unknown as a column, so the ops after it are a run of their own.
void check_runs(const FieldSpec& field) {
  PipelineSpec roomy;
  roomy.limits.sample_bytes = kMostSampleBytes;
  const std::span<const OpSpec> ops = field.ops;
  for (std::size_t at = 0; at < ops.size(); ++at) {
    std::size_t end = at;
    while (end < ops.size() && !std::holds_alternative<UserSpec>(ops[end])) ++end;
    FieldBuilder builder(roomy, field, kindest_input(ops.subspan(at, end - at)));
    for (; at < end; ++at) {
      builder.begin_op(field, at);
      std::visit(
          [&]<class Op>(const Op& op) {
            if constexpr (!std::is_same_v<Op, UserSpec>) add_op(op, builder);
          },
          ops[at]);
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
