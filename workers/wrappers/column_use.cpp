#include "workers/wrappers/column_use.hpp"

#include <algorithm>

#include "pipeline/order/token_count.hpp"
#include "pipeline/packing/packed_columns.hpp"
#include "pipeline/plan/shape_groups.hpp"

namespace stoker {

bool turns_pictures(const std::vector<FieldSpec>& fields) {
  const bool any_follows =
      std::ranges::any_of(fields, [](const FieldSpec& field) { return !field.follow.empty(); });
  return std::ranges::any_of(fields, [&](const FieldSpec& field) {
    if (any_follows && std::ranges::count(fields, field.name, &FieldSpec::follow) == 0)
      return false;
    return std::ranges::any_of(field.ops, [](const OpSpec& op) {
      const auto* const decode = std::get_if<DecodeImage>(&op);
      return decode != nullptr && decode->exif;
    });
  });
}

ColumnUse use_inside(const Packed& packed, const ColumnUse& outside) {
  ColumnUse use{packed.columns};
  if (use.named.empty() && !outside.reads_all) {
    use.named = outside.named;
    std::erase(use.named, kPositionIds);
    std::erase(use.named, kSegmentIds);
  }
  use.reads_all = use.named.empty();
  use.ordered_by = use.reads_all ? std::vector<std::string>{"*"} : use.named;
  return use;
}

ColumnUse use_of_columns(const PipelineSpec& pipeline, std::string_view where) {
  const std::string& weights = pipeline.order.weights;
  ColumnUse use{
      .named = {}, .ordered_by = columns_counted(pipeline), .needs_labels = weights == kBalanced};
  if (!weights.empty() && !use.needs_labels) use.ordered_by.push_back(weights);
  if (const auto& shapes = pipeline.order.batch_shapes) {
    use.ordered_by.insert(use.ordered_by.end(), shapes->sizes.begin(), shapes->sizes.end());
  }
  for (const FieldSpec& field : pipeline.fields) {
    if (!has_op<SizeAndCrop>(field)) use.named.push_back(field.from);  // That op reads no column.
  }
  use.turns_pictures = turns_pictures(pipeline.fields);
  return use_inside(pipeline.source, "source", std::move(use), where);
}

ColumnUse use_inside(SourceSpec outer, std::string_view outer_place, ColumnUse use,
                     std::string_view where) {
  for (std::string place(outer_place); place != where; place += ".source") {
    if (const auto* const map = std::get_if<Map>(&outer)) {
      use.named = map->columns;
      use.reads_all = map->columns.empty();
      outer = source_of(map->source);
    } else if (const auto* const filter = std::get_if<Filter>(&outer)) {
      use.named.insert(use.named.end(), filter->columns.begin(), filter->columns.end());
      use.reads_all = use.reads_all || filter->columns.empty();
      outer = source_of(filter->source);
    } else if (const auto* const packed = std::get_if<Packed>(&outer)) {
      use = use_inside(*packed, use);
      outer = source_of(packed->source);
    } else {
      use.reads_all = true;
      break;
    }
  }
  return use;
}

}  // namespace stoker
