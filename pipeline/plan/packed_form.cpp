#include "pipeline/plan/packed_form.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "pipeline/packing/packed_columns.hpp"
#include "pipeline/pixels/elements.hpp"

namespace stoker {
namespace {

using MadeKind = PackedForm::Made::Kind;

/// What a field of positions adds, under Hugging Face's names. Their models keep the documents of a
/// row apart only if they build no cache, which by default they do.
constexpr auto kWithPositions = std::to_array<std::pair<std::string_view, MadeKind>>({
    {"cu_seq_lens_q", MadeKind::cumulative_lengths},
    {"cu_seq_lens_k", MadeKind::cumulative_lengths},
    {"max_length_q", MadeKind::longest},
    {"max_length_k", MadeKind::longest},
    {"use_cache", MadeKind::zero},
});

/// The type of a field that the back end can make: one of integers whose only op, if any, is a cast
/// to int32 or int64.
std::optional<DType> widened_type(const FieldSpec& field, const Column& column) {
  if (column.kind != Column::Kind::tensor || column.shape.rank == 0 || !is_integer(column.dtype) ||
      field.ops.size() > 1) {
    return std::nullopt;
  }
  if (field.ops.empty()) return column.name == kSegmentIds ? DType::int32 : DType::int64;
  const auto* const cast = std::get_if<Cast>(field.ops.data());
  const bool is_wide =
      cast != nullptr && (cast->dtype == DType::int32 || cast->dtype == DType::int64);
  return is_wide ? std::optional(cast->dtype) : std::nullopt;
}

/// For a field named `labels`, a column that it reads and that packing has not masked. Else null.
const Column* unmasked_column(const FieldPlan& field, const Schema& schema) {
  if (field.name != kLabelsColumn) return nullptr;
  for (const std::size_t number : field.columns) {
    if (schema[number].name != kLabelsColumn) return &schema[number];
  }
  return nullptr;
}

// NOLINTNEXTLINE(misc-no-recursion): a pipeline has only a few sources around sources.
bool has_any_packing(const SourceSpec& spec) {
  if (std::holds_alternative<Packed>(spec)) return true;
  return is_wrapper(spec) && std::ranges::any_of(inner_sources(spec), has_any_packing);
}

/// For samples that are not all as packing made them, where nothing would mask such labels.
void refuse_unmasked_labels(const PipelineSpec& spec, const Schema& schema, const Plan& plan) {
  for (const FieldPlan& field : plan.fields) {
    const Column* const unmasked = unmasked_column(field, schema);
    if (unmasked == nullptr || !has_any_packing(spec.source)) continue;
    refuse(member_path("fields", field.name),
           fmt::format(R"(after a map of packed rows, or beside a part that is not packed, labels )"
                       R"(made from "{}" would reach across documents and into the padding; read )"
                       R"(a column "labels" that is masked, or give the field another name)",
                       unmasked->name));
  }
}

/// Likewise, nothing would add the entries that make a model heed such positions.
void refuse_bare_positions(const PipelineSpec& spec, const Plan& plan) {
  if (gives_packed_rows(spec.source) || !has_any_packing(spec.source)) return;
  for (const FieldPlan& field : plan.fields) {
    if (field.name != kPositionIds) continue;
    refuse(member_path("fields", field.name),
           "after a map of packed rows, or beside a part that is not packed, a batch has no "
           "use_cache or cumulative lengths, so a model would attend across documents; map the "
           "documents before they are packed, or give the field another name and pass it to the "
           "model with use_cache=False");
  }
}

class FormBuilder {
 public:
  FormBuilder(const Schema& schema, Plan& plan)
      : schema_(schema), plan_(plan), before_(std::exchange(plan.fields, {})) {
    const std::size_t segments = column_named(schema, kSegmentIds);
    form_.length = schema[segments].shape.extents[0];
    form_.documents = add_bytes({segments}, {DocumentLengths{}});
  }

  void build(const PipelineSpec& spec) {
    const std::vector<Output> outputs = std::exchange(plan_.outputs, {});
    for (std::size_t number = 0; number < before_.size(); ++number) {
      if (make(spec.fields[number], before_[number])) continue;
      for (Output output : outputs) {
        if (std::exchange(output.field, plan_.fields.size()) != number) continue;
        plan_.outputs.push_back(std::move(output));
      }
      plan_.fields.push_back(std::move(before_[number]));
    }
    if (std::ranges::count(form_.made, MadeKind::positions, &PackedForm::Made::kind) > 0) {
      add_boundaries();
    }
    plan_.leaders_first.resize(plan_.fields.size());  // None follows another.
    std::iota(plan_.leaders_first.begin(), plan_.leaders_first.end(), std::size_t{0});
    plan_.packed = std::make_shared<const PackedForm>(std::move(form_));
  }

 private:
  /// Returns false if the field is left to the workers.
  bool make(const FieldSpec& field, const FieldPlan& planned) {
    const Column& column = schema_[planned.columns.front()];
    const Column* const unmasked = unmasked_column(planned, schema_);
    const bool needs_mask = unmasked != nullptr;
    const std::optional<DType> dtype = widened_type(field, column);
    if (!dtype && needs_mask) {
      refuse(member_path("fields", field.name),
             fmt::format(R"(labels that are made from the packed column "{}" must be integers, )"
                         "with no op but a cast to int32 or int64, so that none reaches across "
                         "documents; or give the field another name",
                         unmasked->name));
    }
    if (!dtype) return false;
    PackedForm::Made made{needs_mask ? MadeKind::labels : MadeKind::values, *dtype, column.shape};
    if (needs_mask || column.name == kLabelsColumn) made.padding = kIgnoredLabel;
    if (column.name == kPositionIds) {
      made.kind = MadeKind::positions;
    } else if (column.name == kSegmentIds) {
      made.kind = MadeKind::segments;
    } else {
      made.sent = send(planned.columns, *dtype);
    }
    add_output(field.name, made);
    return true;
  }

  /// `columns` are a field's alternatives, which all have one type.
  std::size_t send(const std::vector<std::size_t>& columns, DType widened) {
    const Column& column = schema_[columns.front()];
    const bool is_sendable = column.dtype == DType::uint8 || column.dtype == DType::uint16 ||
                             column.dtype == DType::int32;
    const DType dtype = is_sendable ? column.dtype : widened;
    const auto same = std::ranges::find_if(form_.sent, [&](const PackedForm::Sent& sent) {
      return plan_.fields[sent.field].columns == columns && sent.widest == size_of(dtype);
    });
    if (same != form_.sent.end()) return to_size(same - form_.sent.begin());
    std::vector<ValueStep> steps;
    if (dtype != column.dtype) steps.emplace_back(Cast{dtype});
    steps.emplace_back(NarrowRow{});
    form_.sent.push_back(
        {add_bytes(columns, std::move(steps)), column.shape.elements(), size_of(dtype)});
    return form_.sent.size() - 1;
  }

  std::size_t add_bytes(std::vector<std::size_t> columns, std::vector<ValueStep> steps) {
    FieldPlan& field = plan_.fields.emplace_back();
    field.name = schema_[columns.front()].name;
    field.columns = std::move(columns);
    field.steps = std::move(steps);
    return plan_.fields.size() - 1;
  }

  void add_output(std::string_view name, const PackedForm::Made& made) {
    plan_.outputs.push_back(
        {std::string(name), form_.documents, Output::Part::packed, form_.made.size()});
    form_.made.push_back(made);
  }

  void add_boundaries() {
    const auto has = [&](std::string_view name) {
      return std::ranges::count(plan_.outputs, name, &Output::name) > 0;
    };
    if (has("attention_mask")) {
      refuse("fields.attention_mask",
             "with this mask, Hugging Face's models attend across the documents of a packed row; "
             "leave the field out, or give it another name");
    }
    for (const auto& [name, kind] : kWithPositions) {
      if (has(name)) {
        refuse(member_path("fields", name),
               "the positions of packed rows add an entry of this name; rename the field");
      }
      add_output(name, {kind, DType::int32});
    }
  }

  const Schema& schema_;
  Plan& plan_;
  std::vector<FieldPlan> before_;
  PackedForm form_;
};

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): a pipeline has only a few sources around sources.
bool gives_packed_rows(const SourceSpec& spec) {
  if (std::holds_alternative<Packed>(spec)) return true;
  if (!is_wrapper(spec) || std::holds_alternative<Map>(spec)) return false;
  return std::ranges::all_of(inner_sources(spec), gives_packed_rows);
}

void add_packed_form(const PipelineSpec& spec, const Schema& schema, Plan& plan) {
  if (column_named(schema, kSegmentIds) == schema.size() || !gives_packed_rows(spec.source)) {
    refuse_unmasked_labels(spec, schema, plan);
    refuse_bare_positions(spec, plan);
    return;
  }
  const Column& segments = schema[column_named(schema, kSegmentIds)];
  if (segments.varies()) refuse("source", "its packed rows must all have one length");
  if (!plan.batch_steps.empty() || std::ranges::any_of(plan.fields, [](const FieldPlan& one) {
        return one.leader.has_value();
      })) {
    refuse("fields", R"(packed rows are not images, so they take neither "follow" nor batch ops)");
  }
  if (!spec.order.batch_tokens && spec.batch_size * segments.shape.extents[0] > INT32_MAX) {
    refuse("batch_size", fmt::format("a batch of packed rows may have {} tokens", INT32_MAX));
  }
  FormBuilder(schema, plan).build(spec);
}

}  // namespace stoker
