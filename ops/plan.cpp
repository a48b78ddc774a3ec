#include "ops/plan.hpp"

#include <algorithm>

#include "core/json.hpp"
#include "core/text.hpp"
#include "ops/field_builder.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

/// Those of the alternatives in "jpg;png" that the source has. They hold one type.
std::vector<std::size_t> find_columns(const FieldSpec& field, const Schema& schema) {
  const std::vector<std::size_t> columns = columns_named(schema, field.from);
  if (columns.empty()) {
    std::vector<std::string_view> known;
    for (const Column& column : schema) known.emplace_back(column.name);
    refuse(member_path("fields", field.name),
           fmt::format(R"(the source has no column "{}"; {} (the key "from" names the column))",
                       field.from, suggestion(field.from, known)));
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

}  // namespace

Plan compile(const PipelineSpec& spec, const Schema& schema, const UserResult& user_result) {
  if (spec.fields.empty()) refuse("fields", "there are none, so there is nothing to load");
  Plan plan{{}, spec.limits};
  std::size_t user_ops = 0;
  for (const FieldSpec& field : spec.fields) {
    FieldBuilder builder(spec, field.name, schema, find_columns(field, schema));
    for (const OpSpec& any : field.ops) {
      std::visit(
          [&]<class Op>(const Op& op) {
            builder.begin_op(op.name);
            if constexpr (std::is_same_v<Op, UserSpec>) {
              const ValueType result = user_result(user_ops, builder.type());
              builder.add_step(
                  UserStep{op.name, user_ops++, builder.key(), builder.type().is_tensor, result},
                  result);
            } else {
              add_op(op, builder);
            }
          },
          any);
    }
    plan.fields.push_back(builder.finish());
  }
  add_outputs(spec, plan);
  return plan;
}

Plan compile(const PipelineSpec& spec, const Index& index) {
  const auto results = items_of<ValueType>(index.annex());
  return compile(spec, index.catalog().schema, [&](std::size_t number, const ValueType& /*input*/) {
    if (number >= results.size()) throw WorkerError("the index lacks the type of an op's result");
    return results[number];
  });
}

void draw(const ImageSteps& steps, std::int64_t max_pixels, Extent image, Place place,
          Geometry& geometry) {
  geometry.reset(image, max_pixels);
  for (const GeometryStep& step : steps.geometry) {
    Random random(step.key, place.epoch, place.position);
    step.draw(geometry, random);
  }
}

}  // namespace stoker
