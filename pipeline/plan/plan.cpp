#include "pipeline/plan/plan.hpp"

#include <utility>

#include "base/system/faults.hpp"
#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "pipeline/plan/batch_ops.hpp"
#include "pipeline/plan/field_builder.hpp"
#include "pipeline/plan/follow.hpp"
#include "pipeline/plan/packed_form.hpp"
#include "pipeline/plan/shape_groups.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

/// Finds the columns that `from` names, as in "jpg;png". They must all hold the same type.
std::vector<std::size_t> find_columns(const FieldSpec& field, const Schema& schema) {
  const std::vector<std::size_t> columns = columns_named(schema, field.from);
  if (columns.empty()) {
    refuse(member_path("fields", field.name),
           fmt::format(R"(the source has no column "{}"; {} (the key "from" names the column))",
                       field.from, suggestion(field.from, names_in(schema))));
  }
  const Column& first = schema[columns.front()];
  for (const std::size_t number : columns) {
    const Column& other = schema[number];
    if (ValueType::of(other) == ValueType::of(first)) continue;
    refuse(member_path(member_path("fields", field.name), "from"),
           fmt::format(R"(alternatives must hold one type, but "{}" holds {} and "{}" holds {})",
                       first.name, to_string(ValueType::of(first)), other.name,
                       to_string(ValueType::of(other))));
  }
  return columns;
}

void add_outputs(const PipelineSpec& spec, Plan& plan) {
  for (std::size_t number = 0; number < plan.fields.size(); ++number) {
    const FieldPlan& field = plan.fields[number];
    const auto add = [&](Output::Part part, const char* suffix, std::string_view op) {
      const std::string name = field.name + suffix;
      if (std::ranges::count(spec.fields, name, &FieldSpec::name) > 0) {
        refuse(member_path("fields", name),
               fmt::format("{} in fields.{} adds a tensor of this name; rename one of the fields",
                           op, field.name));
      }
      plan.outputs.push_back({name, number, part});
    };
    plan.outputs.push_back({field.name, number});
    if (field.sequence && field.sequence->joined) {
      add(Output::Part::lengths, "_offsets", Concat::name);
    } else if (field.sequence) {
      add(Output::Part::lengths, "_length", Pad::name);
    }
    if (field.pad_image) add(Output::Part::sizes, "_size", PadImage::name);
  }
}

void require_sound(std::span<const RequiredSound> required, Plan& plan) {
  for (FieldPlan& field : plan.fields) {
    for (ValueStep& step : field.steps) {
      auto* const audio = std::get_if<AudioStep>(&step);
      if (audio == nullptr) continue;
      if (required.empty()) throw WorkerError("the index lacks the rate of a field's sound");
      audio->required = required.front();
      required = required.subspan(1);
    }
  }
}

bool is_users(const OpSpec& op) { return std::holds_alternative<UserSpec>(op); }

/// The field that it follows, if any, must be in the plan already.
FieldPlan compile_field(const PipelineSpec& spec, std::size_t number, const Schema& schema,
                        const UserResult& user_result, const Plan& plan) {
  const FieldSpec& field = spec.fields[number];
  std::size_t user_ops = 0;
  for (const FieldSpec& earlier : std::span(spec.fields).first(number)) {
    user_ops += to_size(std::ranges::count_if(earlier.ops, is_users));
  }
  const auto leader = field.follow.empty() ? std::nullopt : std::optional(find_leader(spec, field));
  // A field of facts about its leader has no column of its own.
  std::vector<std::size_t> columns = leader && has_op<SizeAndCrop>(field)
                                         ? plan.fields[*leader].columns
                                         : find_columns(field, schema);
  const Column& column = schema[columns.front()];
  FieldBuilder builder(spec, field, ValueType::of(column), &column,
                       leader ? &plan.fields[*leader] : nullptr);
  bool has_to_follow = leader && !says_how_to_follow(field);
  for (std::size_t at = 0; at <= field.ops.size(); ++at) {
    const bool is_end = at == field.ops.size();
    if ((builder.type().is_tensor || is_end) && std::exchange(has_to_follow, false)) {
      builder.follow_by_default();
    }
    if (is_end) break;
    builder.begin_op(at);
    if (const auto* const user = std::get_if<UserSpec>(&field.ops[at])) {
      const ValueType result = user_result(user_ops, builder.type());
      builder.add_step(
          UserStep{user->name, user_ops++, builder.key(), builder.type().is_tensor, result},
          result);
    } else {
      compile_op(field.ops[at], builder);
    }
  }
  FieldPlan planned = builder.finish();
  planned.columns = std::move(columns);
  planned.leader = leader;
  return planned;
}

}  // namespace

Plan compile(const PipelineSpec& spec, const Schema& schema, const UserResult& user_result) {
  if (spec.fields.empty()) refuse("fields", "there are none, so there is nothing to load");
  Plan plan{std::vector<FieldPlan>(spec.fields.size()), spec.limits};
  plan.leaders_first = leaders_first(spec);
  for (const std::size_t number : plan.leaders_first) {
    plan.fields[number] = compile_field(spec, number, schema, user_result, plan);
  }
  link_followers(spec, schema, plan);
  // Workers compare each picture with the size by which it was grouped.
  if (const auto grouped = find_grouped_field(spec)) plan.fields[*grouped].is_followed = true;
  add_outputs(spec, plan);
  return plan;
}

std::vector<std::uint8_t> pack_user_op_types(const std::vector<ValueType>& user_results,
                                             const std::vector<RequiredSound>& sound) {
  Packer user_op_types;
  user_op_types.array(user_results);
  user_op_types.array(sound);
  return user_op_types.finish();
}

Plan compile(const PipelineSpec& spec, const Index& index) {
  Unpacker user_op_types(index.user_op_types());
  const auto results =
      user_op_types.empty() ? std::span<const ValueType>() : user_op_types.array<ValueType>();
  Plan plan =
      compile(spec, index.catalog().schema, [&](std::size_t number, const ValueType& /*input*/) {
        if (number >= results.size())
          throw WorkerError("the index lacks the type of an op's result");
        return results[number];
      });
  if (!user_op_types.empty()) require_sound(user_op_types.array<RequiredSound>(), plan);
  add_batch_ops(spec, index.catalog().classes.size(), plan);
  add_packed_form(spec, index.catalog().schema, plan);
  return plan;
}

void draw(const ImageSteps& steps, std::int64_t max_pixels, Extent image, Place place,
          Geometry& geometry, const Leader* leader) {
  geometry.reset(image, max_pixels);
  if (steps.follows) {
    const auto [filter, fill] = *steps.follows;
    require_same_aspect(image, leader->transform);
    geometry.resample(leader->transform.original, filter);
    for (const Motion& motion : leader->transform.motions) geometry.repeat(motion, filter, fill);
  }
  for (const GeometryStep& step : steps.geometry) {
    Random random(step.key, place.epoch, place.position);
    step.draw(geometry, random);
  }
}

void draw_effects(std::span<const EffectStep> steps, Extent size, Place place, Effects& effects) {
  for (const EffectStep& step : steps) {
    Random random(step.key, place.epoch, place.position);
    if (random.uniform() < step.p) step.draw(size, random, effects);
  }
}

void publish_effects(std::span<const EffectStep> steps, Place place, Transform& transform) {
  const Extent size = transform.size();
  for (const EffectStep& step : steps) {
    Effects effects;
    if (step.warps) draw_effects({&step, 1}, size, place, effects);
    for (const Effect& effect : effects) {
      if (effect.form != Effect::Form::warp) continue;
      transform.motions.push_back({.form = step.mirrors ? Motion::Form::mirror : Motion::Form::warp,
                                   .from = size,
                                   .to = size,
                                   .direction = step.mirrors.value_or(Direction::across),
                                   .matrix = std::to_array(effect.matrix)});
    }
  }
}

Rect draw_position(Extent window, Extent image, Random& random) {
  const auto top = static_cast<int>(random.below(image.height - window.height + 1));
  const auto left = static_cast<int>(random.below(image.width - window.width + 1));
  return {{left, left + window.width}, {top, top + window.height}};
}

}  // namespace stoker
