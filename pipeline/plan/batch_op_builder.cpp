#include "pipeline/plan/batch_op_builder.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "pipeline/plan/batch_ops.hpp"

namespace stoker {

template <class Op>
void BatchOpBuilder::compile_at(const Op& op, const std::string& where) {
  set_current_op(where, Op::name);
  kinds::of(op).compile(op, *this);
}

void BatchOpBuilder::compile_at(const OneOf& op, const std::string& where) {
  set_current_op(where, OneOf::name);
  if (op.ops.empty()) refuse("ops", "the list is empty");
  const std::vector<double> weights = op.p.empty() ? std::vector(op.ops.size(), 1.0) : op.p;
  if (weights.size() != op.ops.size()) {
    refuse("p", fmt::format("expected a weight for each of {} ops, found {}", op.ops.size(),
                            weights.size()));
  }
  for (const double weight : weights) require_between("p", weight, 0, 1e6);
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (total == 0) refuse("p", "the weights are all zero");
  for (std::size_t i = 0; i < weights.size(); ++i) {
    share_ = weights[i] / total;
    const std::string inner = fmt::format("{}.ops[{}]", where, i);
    std::visit([&](const auto& one) { compile_at(one, inner); }, op.ops[i]);
  }
}

void BatchOpBuilder::add(const BatchOp& op) {
  const std::size_t number = plan_.batch_steps.size();
  plan_.batch_steps.push_back({Hash().add(spec_.seed).add("batch_ops").add(number).value(), {}});
  share_ = 1;
  std::visit([&](const auto& one) { compile_at(one, fmt::format("batch_ops[{}]", number)); }, op);
}

void BatchOpBuilder::add_mix(MixChoice choice) {
  choice.share = share_;
  plan_.batch_steps.back().choices.push_back(std::move(choice));
}

void BatchOpBuilder::soften(const Labels& labels) {
  if (labels_ == labels) return;
  if (labels_)
    refuse("", "give it the same labels, num_classes and label_smoothing as the op before it");
  labels_ = labels;
  plan_.soft_labels = find_field(spec_, labels.field, place_of("labels"));
  FieldPlan& field = plan_.fields[plan_.soft_labels];
  const std::optional<Shape>& shape = field.type.shape;
  if (field.form != FieldPlan::Form::tensor || field.sequence || (shape && shape->rank > 1)) {
    refuse("labels",
           fmt::format(R"(expected a class number or probabilities in each row, and "{}" )"
                       "holds {}{}",
                       field.name, to_string(field.type),
                       field.type.is_tensor ? "" : ": give it the op parse_int"));
  }
  const int given = shape && shape->rank == 1 && shape->extents[0] > 1 ? shape->extents[0] : 0;
  const int classes = labels.classes.value_or(given > 0 ? given : static_cast<int>(classes_));
  if (classes == 0) refuse("num_classes", "the source names no classes, so give their number");
  if (given > 0 && given != classes) {
    refuse("num_classes", fmt::format(R"(it is {}, but "{}" holds {} probabilities in each row)",
                                      classes, field.name, given));
  }
  field.steps.emplace_back(SoftLabel{classes, labels.smoothing});
  field.type = {true, DType::float32, Shape::of({classes})};
  field.fixed = field.type.fixed();
}

std::vector<std::size_t> BatchOpBuilder::find_images(const std::vector<std::string>& names) const {
  std::vector<std::size_t> images;
  for (const std::string& name : names) {
    const std::size_t number = find_field(spec_, name, place_of("images"));
    if (number == plan_.soft_labels)
      refuse("images", fmt::format(R"("{}" holds the labels)", name));
    if (std::ranges::count(names, name) > 1)
      refuse("images", fmt::format(R"("{}" is there twice)", name));
    images.push_back(number);
  }
  for (std::size_t number = 0; names.empty() && number < plan_.fields.size(); ++number) {
    if (plan_.fields[number].image) images.push_back(number);
  }
  if (images.empty()) refuse("images", "no field ends in an image op, so name those to mix");
  for (std::size_t number = 0; number < plan_.fields.size(); ++number) {
    const FieldPlan& field = plan_.fields[number];
    const bool is_leader_mixed = field.leader && std::ranges::count(images, *field.leader) > 0;
    if (is_leader_mixed && field.annotation != Annotation::none) {
      refuse("", fmt::format(R"(it would mix the pictures of "{}", and the objects in "{}" would )"
                             "then describe only one of each pair",
                             plan_.fields[*field.leader].name, field.name));
    }
    if (field.leader &&
        std::ranges::count(images, number) != std::ranges::count(images, *field.leader)) {
      refuse("images", fmt::format(R"("{}" follows "{}", so mix both or neither)", field.name,
                                   plan_.fields[*field.leader].name));
    }
  }
  return images;
}

void add_batch_ops(const PipelineSpec& spec, std::size_t classes, Plan& plan) {
  if (spec.batch_ops.empty()) return;
  if (spec.order.batch_tokens || spec.batch_size > RowSet::kMostRows) {
    refuse("batch_ops", fmt::format("they need a batch_size of at most {}", RowSet::kMostRows));
  }
  BatchOpBuilder builder(spec, classes, plan);
  for (const BatchOp& op : spec.batch_ops) builder.add(op);
}

}  // namespace stoker
