#include "ops/plan.hpp"

#include <algorithm>

#include "core/json.hpp"
#include "core/text.hpp"
#include "ops/field_builder.hpp"

namespace stoker {
namespace {

/// The first of the alternatives in "jpg;png" that the source has.
std::size_t find_column(const FieldSpec& field, const Schema& schema) {
  for (std::string_view rest = field.from; !rest.empty();) {
    const std::string_view name = rest.substr(0, rest.find(';'));
    const auto found = std::ranges::find(schema, name, &Column::name);
    if (found != schema.end()) return to_size(found - schema.begin());
    rest.remove_prefix(std::min(rest.size(), name.size() + 1));
  }
  std::vector<std::string_view> known;
  for (const Column& column : schema) known.emplace_back(column.name);
  refuse(member_path("fields", field.name),
         fmt::format(R"(the source has no column "{}"; {} (the key "from" names the column))",
                     field.from, suggestion(field.from, known)));
}

}  // namespace

Plan compile(const PipelineSpec& spec, const Schema& schema) {
  if (spec.fields.empty()) refuse("fields", "there are none, so there is nothing to load");
  Plan plan{{}, spec.limits};
  for (const FieldSpec& field : spec.fields) {
    FieldBuilder builder(spec, field.name, schema, find_column(field, schema));
    for (const OpSpec& any : field.ops) {
      std::visit(
          [&](const auto& op) {
            builder.begin_op(op.name);
            add_op(op, builder);
          },
          any);
    }
    plan.fields.push_back(builder.finish());
  }
  return plan;
}

void draw(const FieldPlan& field, const Limits& limits, Extent image, Place place,
          Geometry& geometry) {
  geometry.reset(image, limits.sample_bytes / field.format.channels);
  for (const GeometryStep& step : field.steps) {
    Random random(step.key, place.epoch, place.position);
    step.draw(geometry, random);
  }
}

}  // namespace stoker
