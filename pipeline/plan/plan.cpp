#include "pipeline/plan/plan.hpp"

#include <utility>

#include "base/system/faults.hpp"
#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "pipeline/plan/batch_ops.hpp"
#include "pipeline/plan/field_builder.hpp"
#include "pipeline/plan/follow.hpp"
#include "pipeline/plan/packed_form.hpp"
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
    plan.outputs.push_back({field.name, number, false});
    if (!field.sequence) continue;
    const bool joined = field.sequence->joined;
    const std::string name = field.name + (joined ? "_offsets" : "_length");
    if (std::ranges::count(spec.fields, name, &FieldSpec::name) > 0) {
      refuse(member_path("fields", name),
             fmt::format("{} in fields.{} adds a tensor of this name; rename one of the fields",
                         joined ? Concat::name : Pad::name, field.name));
    }
    plan.outputs.push_back({name, number, true});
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

/// Whether two sizes have the same aspect ratio, allowing for the rounding of each side.
bool have_one_shape(Extent a, Extent b) {
  const std::int64_t skew = (std::int64_t{a.width} * b.height) - (std::int64_t{a.height} * b.width);
  return std::abs(skew) <= std::max(a.width + a.height, b.width + b.height);
}

}  // namespace

Plan compile(const PipelineSpec& spec, const Schema& schema, const UserResult& user_result) {
  if (spec.fields.empty()) refuse("fields", "there are none, so there is nothing to load");
  Plan plan{{}, spec.limits};
  std::size_t user_ops = 0;
  for (const FieldSpec& field : spec.fields) {
    const auto leader =
        field.follow.empty() ? std::nullopt : std::optional(find_leader(spec, field));
    std::vector<std::size_t> columns = find_columns(field, schema);
    FieldBuilder builder(spec, field, ValueType::of(schema[columns.front()]));
    bool has_to_follow = leader.has_value();
    for (std::size_t at = 0; at <= field.ops.size(); ++at) {
      const bool is_end = at == field.ops.size();
      if ((builder.type().is_tensor || is_end) && std::exchange(has_to_follow, false)) {
        repeat_moves(spec.fields[*leader], builder);
      }
      if (is_end) break;
      builder.begin_op(field, at);
      if (const auto* const user = std::get_if<UserSpec>(&field.ops[at])) {
        const ValueType result = user_result(user_ops, builder.type());
        builder.add_step(
            UserStep{user->name, user_ops++, builder.key(), builder.type().is_tensor, result},
            result);
      } else {
        compile_op(field.ops[at], builder);
      }
    }
    FieldPlan& planned = plan.fields.emplace_back(builder.finish());
    planned.columns = std::move(columns);
    planned.leader = leader;
  }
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
          Geometry& geometry, Extent leader) {
  geometry.reset(image, max_pixels);
  if (steps.follows) {
    if (!have_one_shape(image, leader)) {
      throw BadData(fmt::format(
          "a field is {}, and cannot be lined up with the one that it follows, "
          "which is {}",
          format_size(image.width, image.height), format_size(leader.width, leader.height)));
    }
    geometry.resample(leader, *steps.follows);
  }
  for (const GeometryStep& step : steps.geometry) {
    Random random(step.key, place.epoch, place.position);
    step.draw(geometry, random);
  }
}

void draw_effects(const ImageSteps& steps, Extent size, Place place, Effects& effects) {
  for (const EffectStep& step : steps.effects) {
    Random random(step.key, place.epoch, place.position);
    if (random.uniform() < step.p) step.draw(size, random, effects);
  }
}

Rect draw_position(Extent window, Extent image, Random& random) {
  const auto top = static_cast<int>(random.below(image.height - window.height + 1));
  const auto left = static_cast<int>(random.below(image.width - window.width + 1));
  return {{left, left + window.width}, {top, top + window.height}};
}

}  // namespace stoker
