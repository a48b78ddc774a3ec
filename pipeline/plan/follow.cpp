#include "pipeline/plan/follow.hpp"

#include <algorithm>

#include "base/text/json.hpp"
#include "base/text/text.hpp"

namespace stoker {
namespace {

using Moves = OpTraits::Moves;

bool is_repeated(const OpSpec& op) {
  const Moves moves = traits_of(op).moves;
  return moves == Moves::resize || moves == Moves::crop_or_flip;
}

void require_followable(const FieldSpec& leader, const std::string& where) {
  if (!leader.follow.empty()) {
    refuse(where, fmt::format(R"("{}" follows "{}" itself; name a field that follows none)",
                              leader.name, leader.follow));
  }
  for (auto op = leader.ops.begin(); op != leader.ops.end(); ++op) {
    const auto name =
        fmt::format("fields.{}.ops[{}] ({})", leader.name, op - leader.ops.begin(), op_name(*op));
    if (traits_of(*op).moves == Moves::warp) {
      refuse(where, fmt::format("{} shears and rotates, which a field cannot follow; use "
                                "color_jitter in its place",
                                name));
    }
    if (std::holds_alternative<UserSpec>(*op) && std::any_of(leader.ops.begin(), op, is_repeated) &&
        std::any_of(op, leader.ops.end(), is_repeated)) {
      refuse(where, fmt::format("{} may move pixels, which a field cannot follow; put it before or "
                                "after all the resizes, crops and flips",
                                name));
    }
  }
}

}  // namespace

std::size_t find_leader(const PipelineSpec& spec, const FieldSpec& field) {
  const std::string where = fmt::format("fields.{}.follow", field.name);
  const std::size_t leader = find_field(spec, field.follow, where);
  require_followable(spec.fields[leader], where);
  for (std::size_t at = 0; at < field.ops.size(); ++at) {
    const OpSpec& op = field.ops[at];
    const Moves moves = traits_of(op).moves;
    if (moves == Moves::nothing || moves == Moves::resize) continue;
    refuse(
        fmt::format("fields.{}.ops[{}] ({})", field.name, at, op_name(op)),
        fmt::format(R"(the field already repeats the crops and flips of "{}", and one of its own )"
                    R"(would take it out of line; leave it out)",
                    field.follow));
  }
  return leader;
}

void repeat_moves(const FieldSpec& leader, FieldBuilder& follower) {
  const auto gives_size = [](const OpSpec& op) {
    return is_repeated(op) || traits_of(op).decodes_image;
  };
  if (std::ranges::none_of(leader.ops, gives_size)) return;
  follower.begin_following();
  for (std::size_t at = 0; at < leader.ops.size(); ++at) {
    if (!is_repeated(leader.ops[at])) continue;
    follower.begin_op(leader, at);
    compile_op(leader.ops[at], follower);
  }
}

}  // namespace stoker
