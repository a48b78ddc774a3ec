// Checks the batch ops. pipeline/pixels/mix.cpp draws and runs them.

#include "pipeline/plan/batch_ops.hpp"

#include <algorithm>
#include <numeric>

#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

constexpr int kMostSoftClasses = 1 << 24;

/// What all the batch ops must agree on.
struct Labelling {
  std::string field;
  std::optional<int> classes;
  double smoothing = 0;

  bool operator==(const Labelling&) const = default;
};

class BatchOpsBuilder : ArgumentChecker {
 public:
  BatchOpsBuilder(const PipelineSpec& spec, std::size_t classes, Plan& plan)
      : spec_(spec), classes_(classes), plan_(plan) {}

  void add(const BatchOp& any) {
    const std::size_t number = plan_.batch_steps.size();
    plan_.batch_steps.push_back({Hash().add(spec_.seed).add("batch_ops").add(number).value(), {}});
    std::visit([&](const auto& op) { add(op, fmt::format("batch_ops[{}]", number), 1); }, any);
  }

 private:
  void add(const OneOf& op, const std::string& where, double /*weight*/) {
    turn_to(where, OneOf::name);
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
      std::visit(
          [&](const auto& one) {
            add(one, fmt::format("{}.ops[{}]", where, i), weights[i] / total);
          },
          op.ops[i]);
    }
  }

  template <bool Pastes>
  void add(const Mixing<Pastes>& op, const std::string& where, double share) {
    turn_to(where, op.name);
    require_between("alpha", op.alpha, 1e-6, 1e6);
    require_between("p", op.p, 0, 1);
    require_between("label_smoothing", op.label_smoothing, 0, 1);
    if (op.num_classes) require_between("num_classes", *op.num_classes, 1, kMostSoftClasses);
    const Labelling labelling{op.labels, op.num_classes, op.label_smoothing};
    if (!labelling_) soften(labelling_.emplace(labelling));
    if (labelling != *labelling_) {
      refuse("", "give it the same labels, num_classes and label_smoothing as the op before it");
    }
    const std::vector<std::size_t> images = find_images(op.images);
    for (const std::size_t image : images) {
      if (Pastes) {
        require_pastable(plan_.fields[image], plan_.fields[images[0]]);
      } else {
        require_floats(plan_.fields[image]);
      }
    }
    plan_.batch_steps.back().choices.push_back({share, op.p, op.alpha, Pastes, images});
  }

  void soften(const Labelling& labelling) {
    plan_.soft_labels = find_field(spec_, labelling.field, place_of("labels"));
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
    const int classes = labelling.classes.value_or(given > 0 ? given : static_cast<int>(classes_));
    if (classes == 0) refuse("num_classes", "the source names no classes, so give their number");
    if (given > 0 && given != classes) {
      refuse("num_classes", fmt::format(R"(it is {}, but "{}" holds {} probabilities in each row)",
                                        classes, field.name, given));
    }
    field.steps.emplace_back(SoftLabel{classes, labelling.smoothing});
    field.type = {true, DType::float32, Shape::of({classes})};
    field.fixed = field.type.fixed();
  }

  [[nodiscard]] std::vector<std::size_t> find_images(const std::vector<std::string>& names) const {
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
      if (field.leader &&
          std::ranges::count(images, number) != std::ranges::count(images, *field.leader)) {
        refuse("images", fmt::format(R"("{}" follows "{}", so mix both or neither)", field.name,
                                     plan_.fields[*field.leader].name));
      }
    }
    return images;
  }

  void require_floats(const FieldPlan& field) const {
    if (!field.sequence && encoding_of(field.type.dtype) != Encoding::bytes) return;
    refuse("",
           fmt::format(R"(it blends rows of one shape, of float32, float16 or bfloat16, and "{}" )"
                       R"(holds {}: end its ops with normalize, or leave it out of "images")",
                       field.name, to_string(field.type)));
  }

  void require_pastable(const FieldPlan& field, const FieldPlan& first) const {
    const std::optional<Shape>& shape = field.type.shape;
    if (field.sequence || !shape || shape->rank < 2 || shape->rank > 3) {
      refuse("images", fmt::format(R"(expected rows of pixels, and "{}" holds {})", field.name,
                                   to_string(field.type)));
    }
    for (std::size_t axis = 0; &field != &first && axis < 2; ++axis) {
      const std::int32_t extent = shape->extents[axis];
      if (extent != kVaries && extent == first.type.shape->extents[axis]) continue;
      refuse("images",
             fmt::format(R"(it pastes one rectangle in all of them, so "{}" and "{}" must )"
                         "have one fixed size",
                         first.name, field.name));
    }
  }

  const PipelineSpec& spec_;
  std::size_t classes_;
  Plan& plan_;
  std::optional<Labelling> labelling_;
};

}  // namespace

void add_batch_ops(const PipelineSpec& spec, std::size_t classes, Plan& plan) {
  if (spec.batch_ops.empty()) return;
  if (spec.order.batch_tokens || spec.batch_size > RowSet::kMostRows) {
    refuse("batch_ops", fmt::format("they need a batch_size of at most {}", RowSet::kMostRows));
  }
  BatchOpsBuilder builder(spec, classes, plan);
  for (const BatchOp& op : spec.batch_ops) builder.add(op);
}

}  // namespace stoker
