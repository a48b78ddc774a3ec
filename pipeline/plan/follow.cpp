#include "pipeline/plan/follow.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "pipeline/plan/op_kind.hpp"
#include "pipeline/spec/argument_checker.hpp"

namespace stoker {
namespace {

using Moves = OpTraits::Moves;

bool moves_pixels(const OpSpec& op) { return traits_of(op).moves != Moves::nothing; }

bool has_boxes(const FieldSpec& field) {
  return std::ranges::any_of(field.ops, [](const OpSpec& op) {
    return traits_of(op).follows == OpTraits::Follows::boxes;
  });
}

std::size_t number_of_leader(const PipelineSpec& spec, const FieldSpec& field) {
  return find_field(spec, field.follow, fmt::format("fields.{}.follow", field.name));
}

void require_followable(const PipelineSpec& spec, const FieldSpec& leader,
                        const std::string& where) {
  if (!leader.follow.empty()) {
    const auto above = std::ranges::find(spec.fields, leader.follow, &FieldSpec::name);
    if (has_boxes(leader) && (above == spec.fields.end() || above->follow.empty())) return;
    refuse(where, fmt::format(R"("{}" follows "{}" itself; name a field that follows none, or the )"
                              "boxes of one",
                              leader.name, leader.follow));
  }
  for (auto op = leader.ops.begin(); op != leader.ops.end(); ++op) {
    if (std::holds_alternative<UserSpec>(*op) &&
        std::any_of(leader.ops.begin(), op, moves_pixels) &&
        std::any_of(op, leader.ops.end(), moves_pixels)) {
      refuse(where, fmt::format("fields.{}.ops[{}] ({}) may move pixels, which a field cannot "
                                "follow; put it before or after all the resizes, crops and flips",
                                leader.name, op - leader.ops.begin(), op_name(*op)));
    }
  }
}

/// Finds the boxes that the field's ops look at.
BoxStep& find_guide(Plan& plan, std::size_t picture) {
  const Published::WantedBoxes& wanted = plan.fields[picture].published.wanted_boxes.value();
  std::vector<BoxStep*> found;
  for (FieldPlan& field : plan.fields) {
    if (field.leader != picture || wanted.field.value_or(field.name) != field.name) continue;
    for (ValueStep& step : field.steps) {
      if (auto* const boxes = std::get_if<BoxStep>(&step)) found.push_back(boxes);
    }
  }
  if (found.size() == 1) return *found.front();
  const std::string& name = plan.fields[picture].name;
  if (!found.empty()) {
    refuse(wanted.where,
           fmt::format(R"(several fields of boxes follow "{}", so name one with the key "boxes")",
                       name));
  }
  refuse(wanted.where,
         fmt::format(R"(it needs boxes, and no field{} follows "{}" and has the op as_boxes)",
                     wanted.field ? fmt::format(R"( called "{}")", *wanted.field) : "", name));
}

/// Labels that keep the rows of dropped boxes would name the wrong objects, and no model notices.
void require_labels_follow(const Plan& plan) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"labels", "class_labels", "crowd", "iscrowd", "area", "keypoints", "masks"});
  const auto boxes = std::ranges::find(plan.fields, Annotation::boxes, &FieldPlan::annotation);
  if (boxes == plan.fields.end()) return;
  for (const FieldPlan& field : plan.fields) {
    const bool is_scalar = field.type.shape && field.type.shape->rank == 0;
    const bool has_rows = field.sequence || (field.type.is_tensor && !is_scalar);
    if (std::ranges::count(kNames, field.name) == 0 || field.leader || !has_rows) continue;
    refuse("fields." + field.name,
           fmt::format(R"(it would keep the rows of boxes that are dropped; set its key "follow" )"
                       R"(to "{}", or give it another name if it has no row for each box)",
                       boxes->name));
  }
}

/// Without its op, a field of objects would stay where it is while the picture moves.
void require_objects_move(const PipelineSpec& spec, const Schema& schema, const Plan& plan) {
  const bool moves = std::ranges::any_of(spec.fields, [](const FieldSpec& field) {
    return std::ranges::any_of(field.ops, moves_pixels);
  });
  for (const FieldPlan& field : plan.fields) {
    const bool lacks_op =
        field.name == "boxes"
            ? field.annotation == Annotation::none && schema[field.columns.front()].has_corners
            : field.annotation == Annotation::rows &&
                  (field.name == "keypoints" || field.name == "masks");
    if (!moves || !lacks_op) continue;
    refuse("fields." + field.name,
           fmt::format("it would not move with the picture; {}give it the op as_{}, or another "
                       "name if it is to stay as it is stored",
                       field.leader ? "" : "have it follow the picture and ", field.name));
  }
}

bool has_row_per_box(const ValueStep& step) {
  if (const auto* const points = std::get_if<KeypointStep>(&step)) return points->op.per_box;
  const auto* const masks = std::get_if<MaskStep>(&step);
  return masks != nullptr && masks->op.per_box;
}

/// The same goes for keypoints and masks that follow the picture beside its boxes.
void require_objects_follow(const Plan& plan) {
  for (const FieldPlan& field : plan.fields) {
    if (!field.leader || plan.fields[*field.leader].annotation == Annotation::boxes ||
        std::ranges::none_of(field.steps, has_row_per_box)) {
      continue;
    }
    for (const FieldPlan& boxes : plan.fields) {
      if (boxes.annotation != Annotation::boxes || boxes.leader != field.leader) continue;
      refuse(
          fmt::format("fields.{}.follow", field.name),
          fmt::format(R"(it would keep the rows of boxes that are dropped; set it to "{}", or )"
                      "if the field has no row for each box, set per_box to false in {}",
                      boxes.name,
                      field.annotation == Annotation::masks ? AsMasks::name : AsKeypoints::name));
    }
  }
}

}  // namespace

std::size_t find_leader(const PipelineSpec& spec, const FieldSpec& field) {
  const std::size_t leader = number_of_leader(spec, field);
  require_followable(spec, spec.fields[leader], fmt::format("fields.{}.follow", field.name));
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

bool says_how_to_follow(const FieldSpec& field) {
  return std::ranges::any_of(
      field.ops, [](const OpSpec& op) { return traits_of(op).follows != OpTraits::Follows::no; });
}

std::vector<std::size_t> leaders_first(const PipelineSpec& spec) {
  std::vector<int> depths;
  for (const FieldSpec& field : spec.fields) {
    if (field.follow.empty()) {
      depths.push_back(0);
    } else {
      depths.push_back(spec.fields[find_leader(spec, field)].follow.empty() ? 1 : 2);
    }
  }
  std::vector<std::size_t> order(depths.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::ranges::stable_sort(order, {}, [&](std::size_t number) { return depths[number]; });
  return order;
}

void link_followers(const PipelineSpec& spec, const Schema& schema, Plan& plan) {
  require_objects_move(spec, schema, plan);
  require_labels_follow(plan);
  require_objects_follow(plan);
  for (std::size_t number = 0; number < plan.fields.size(); ++number) {
    const FieldPlan& field = plan.fields[number];
    if (field.leader) plan.fields[*field.leader].is_followed = true;
    if (field.published.wanted_boxes) find_guide(plan, number).guides = true;
  }
}

}  // namespace stoker
