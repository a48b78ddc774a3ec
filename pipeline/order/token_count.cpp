#include "pipeline/order/token_count.hpp"

#include <algorithm>

#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "pipeline/plan/op_kind.hpp"

namespace stoker {
namespace {

using Counted = TokenCount::Counted;

constexpr std::string_view kFields = "batch_tokens.fields";

/// A length that exceeds any budget, yet can be summed without overflow.
constexpr double kEndless = 0x1p50;

bool collates(const OpSpec& op) { return traits_of(op).collation != OpTraits::Collation::stack; }
bool keeps_length(const OpSpec& op) { return traits_of(op).keeps_length; }

std::vector<std::string> names_to_count(const PipelineSpec& spec) {
  std::vector<std::string> names = spec.order.batch_tokens->fields;
  if (!names.empty()) return names;
  for (const FieldSpec& field : spec.fields) {
    if (std::ranges::any_of(field.ops, collates)) names.push_back(field.name);
  }
  if (!names.empty()) return names;
  refuse(kFields, "no field has the op pad or concat; add one, or name the fields to count");
}

void find_lengths(Counted& counted, const FieldSpec& field, const Index& index) {
  const auto columns = columns_named(index.catalog().schema, field.from);
  if (columns.size() == 1 && std::ranges::all_of(field.ops, keeps_length)) {
    const Column& column = index.catalog().schema[columns[0]];
    if (index.has_lengths(columns[0])) {
      counted.lengths = index.lengths(columns[0]);
      if (!column.varies()) counted.fixed = index.length(0, columns[0]);
      return;
    }
    // With `pad` or `concat`, a single number is a sequence of length 1. Otherwise it is a length.
    if (column.kind == Column::Kind::tensor && column.shape.rank == 0) {
      if (std::ranges::any_of(field.ops, collates)) counted.fixed = 1;
      if (counted.fixed == 0) counted.values = index.values(columns[0]);
      if (counted.fixed > 0 || !counted.values.empty()) return;
    }
  }
  refuse(kFields, fmt::format(R"(the lengths of "{0}" are not known before it is read; name a )"
                              R"(column that has them, as "lengths": {{"{0}": COLUMN}} (a source )"
                              "of your own needs number() for that, or length() where the only ops "
                              "are cast, pad and concat)",
                              field.name));
}

Counted count_field(const std::string& name, const PipelineSpec& spec, const Index& index) {
  Counted counted{name};
  const auto field = std::ranges::find(spec.fields, name, &FieldSpec::name);
  if (field == spec.fields.end()) {
    if (column_named(index.catalog().schema, name) == index.catalog().schema.size()) {
      refuse(kFields, fmt::format("there is no field or column \"{}\"; {}", name,
                                  suggestion(name, names_in(spec.fields))));
    }
    counted.values = require_values(index, kFields, name);
    return counted;
  }
  for (const OpSpec& op : field->ops) {
    if (traits_of(op).collation == OpTraits::Collation::concat) counted.joined = true;
    if (const auto* pad = std::get_if<Pad>(&op)) {
      counted.multiple_of = pad->multiple_of;
      counted.fixed = pad->length.value_or(0);
    }
  }
  if (counted.fixed > 0) return counted;
  const auto& lengths = spec.order.batch_tokens->lengths;
  if (const auto given = lengths.find(name); given != lengths.end()) {
    counted.values =
        require_values(index, member_path("batch_tokens.lengths", name), given->second);
  } else {
    find_lengths(counted, *field, index);
  }
  return counted;
}

std::int64_t counted_length(const Counted& field, std::int64_t sample) {
  if (field.fixed > 0) return field.fixed;
  if (field.values.empty()) return field.lengths.empty() ? 0 : field.lengths[to_size(sample)];
  const double value = std::min(field.values[to_size(sample)], kEndless);
  const auto whole = static_cast<std::int64_t>(value);
  return static_cast<double>(whole) < value ? whole + 1 : whole;
}

std::int64_t padded_width(const Counted& field, std::int64_t length) {
  const std::int64_t tokens = std::max<std::int64_t>(1, length);
  if (field.multiple_of == 1) return tokens;
  return (tokens + field.multiple_of - 1) / field.multiple_of * field.multiple_of;
}

}  // namespace

std::vector<std::string> columns_counted(const PipelineSpec& spec) {
  if (!spec.order.batch_tokens) return {};
  const auto has_fixed_length = [](const OpSpec& op) {
    return std::holds_alternative<Pad>(op) && std::get<Pad>(op).length;
  };
  const auto& lengths = spec.order.batch_tokens->lengths;
  std::vector<std::string> columns;
  for (const std::string& name : names_to_count(spec)) {
    const auto field = std::ranges::find(spec.fields, name, &FieldSpec::name);
    if (field == spec.fields.end()) {
      columns.push_back(name);
    } else if (std::ranges::any_of(field->ops, has_fixed_length)) {
      continue;
    } else if (lengths.contains(name)) {
      columns.push_back(lengths.at(name));
    } else if (std::ranges::all_of(field->ops, keeps_length)) {
      columns.push_back(field->from);
    }
  }
  return columns;
}

TokenCount::TokenCount(const PipelineSpec& spec, const Index& index)
    : max_(spec.order.batch_tokens->max) {
  const std::vector<std::string> names = names_to_count(spec);
  for (const auto& [name, column] : spec.order.batch_tokens->lengths) {
    if (std::ranges::count(names, name) > 0 &&
        std::ranges::count(spec.fields, name, &FieldSpec::name) > 0) {
      continue;
    }
    refuse("batch_tokens.lengths", fmt::format("\"{}\" is not a field that is counted", name));
  }
  for (const std::string& name : names) fields_.push_back(count_field(name, spec, index));
}

bool TokenCount::varies() const { return std::ranges::count(fields_, 0, &Counted::fixed) > 0; }

std::int64_t TokenCount::width(const Counted& field, std::int64_t sample) {
  return padded_width(field, counted_length(field, sample));
}

std::vector<std::int32_t> TokenCount::widths(std::span<const std::int64_t> samples) const {
  // Shuffled samples miss the processor's cache, so their lengths are asked for early.
  constexpr std::size_t kAhead = 32;
  std::vector<std::int32_t> all(samples.size() * fields_.size());
  for (std::size_t number = 0; number < fields_.size(); ++number) {
    const Counted& field = fields_[number];
    for (std::size_t i = 0; i < samples.size(); ++i) {
      const std::size_t later = to_size(samples[std::min(i + kAhead, samples.size() - 1)]);
      if (!field.values.empty()) __builtin_prefetch(&field.values[later]);
      if (!field.lengths.empty()) __builtin_prefetch(&field.lengths[later]);
      all[(i * fields_.size()) + number] =
          static_cast<std::int32_t>(padded_width(field, counted_length(field, samples[i])));
    }
  }
  return all;
}

std::int64_t TokenCount::alone(std::int64_t sample) const {
  std::int64_t tokens = 0;
  for (const Counted& field : fields_) tokens += width(field, sample);
  return tokens;
}

std::string TokenCount::fault(std::int64_t sample) const {
  for (const Counted& field : fields_) {
    if (field.values.empty() || field.values[to_size(sample)] >= 0) continue;
    return fmt::format("its length for \"{}\" is missing, negative or not a number", field.name);
  }
  const std::int64_t tokens = alone(sample);
  if (tokens <= max_) return {};
  return fmt::format("it takes {} tokens by itself, and batch_tokens.max is {}", tokens, max_);
}

std::vector<std::int64_t> TokenCount::widest(std::span<const std::int64_t> samples) const {
  std::vector<std::int64_t> widths;
  for (const Counted& field : fields_) {
    std::int64_t& most = widths.emplace_back(0);
    for (const std::int64_t sample : samples) most = std::max(most, width(field, sample));
  }
  return widths;
}

bool TokenCount::can_replace(std::int64_t sample, std::int64_t other,
                             std::span<const std::int64_t> widest) const {
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    const Counted& field = fields_[i];
    const std::int64_t room = field.joined ? width(field, other) : widest[i];
    if (counted_length(field, sample) == 0 || width(field, sample) > room) return false;
  }
  return true;
}

}  // namespace stoker
