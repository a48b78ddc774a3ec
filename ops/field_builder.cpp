#include "ops/field_builder.hpp"

#include <algorithm>
#include <utility>

#include "core/json.hpp"
#include "core/text.hpp"

namespace stoker {

FieldBuilder::FieldBuilder(const PipelineSpec& spec, const std::string& name, const Schema& schema,
                           std::vector<std::size_t> columns)
    : spec_(spec) {
  field_.name = name;
  field_.type = ValueType::of(schema[columns.front()]);
  field_.columns = std::move(columns);
}

void FieldBuilder::begin_op(std::string_view name) {
  ops_.push_back(name);
  if (field_.sequence || !field_.lookup.empty()) {
    refuse("", fmt::format("put it before {}, which must come last", ops_[ops_.size() - 2]));
  }
}

void FieldBuilder::refuse(std::string_view key, std::string_view problem) const {
  const std::string op = fmt::format("fields.{}.ops[{}]", field_.name, ops_.size() - 1);
  stoker::refuse(fmt::format("{} ({})", key.empty() ? op : member_path(op, key), ops_.back()),
                 problem);
}

void FieldBuilder::require_bytes(std::string_view what) const {
  if (!type().is_tensor) return;
  refuse("", fmt::format("it needs {}, and the {} {}", what,
                         ops_.size() == 1 ? "column holds" : "value is already decoded, as",
                         to_string(type())));
}

void FieldBuilder::require_tensor() const {
  if (type().is_tensor) return;
  refuse(
      "",
      "it needs numbers, and the column holds bytes: put decode_npy, decode_audio, decode_image, "
      "parse_int or parse_float before it");
}

std::uint64_t FieldBuilder::key() const {
  const auto occurrence = static_cast<std::uint64_t>(std::ranges::count(ops_, ops_.back()) - 1);
  return Hash().add(spec_.seed).add(field_.name).add(ops_.back()).add(occurrence).value();
}

void FieldBuilder::end_image() {
  if (field_.image) field_.steps.emplace_back(std::move(*field_.image));
  field_.image.reset();
}

void FieldBuilder::add_step(ValueStep step, const ValueType& result) {
  end_image();
  field_.steps.push_back(std::move(step));
  field_.type = result;
}

void FieldBuilder::collate(const Sequence& sequence) {
  require_tensor();
  end_image();
  field_.sequence = sequence;
  if (std::optional<Shape>& shape = field_.type.shape) {
    shape->rank = std::max(shape->rank, 1U);
    shape->extents[0] = kVaries;
  }
}

FieldPlan FieldBuilder::finish() {
  using Form = FieldPlan::Form;
  field_.form = field_.image ? Form::image : type().is_tensor ? Form::tensor : Form::host_bytes;
  field_.fixed = type().fixed();
  if (const auto& image = field_.image) {
    // Files that are kept unchanged are mostly masks, and arrays are mostly in colour.
    field_.format.channels = image->channels.value_or(image->decode ? 1 : 3);
  }
  return std::move(field_);
}

}  // namespace stoker
