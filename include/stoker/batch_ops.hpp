#pragma once

// Ops over a whole batch, after every field's own. As in torchvision, each row is mixed with the
// one before it, and one draw serves the batch. Padding rows are left out.

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "stoker/arguments.hpp"

namespace stoker {

/// The arguments of `MixUp` and of `CutMix`. `labels`, `num_classes` and `label_smoothing` must be
/// the same in all of a pipeline's batch ops.
template <bool Pastes>
struct Mixing {
  /// The weight of a row itself, against the row that it is mixed with, is drawn from Beta(alpha,
  /// alpha).
  double alpha = 1;

  /// By default, the number of classes that the source names.
  std::optional<int> num_classes{};

  /// The share of each label that is spread evenly over all the classes.
  double label_smoothing = 0;

  /// The probability that a batch is mixed. Its labels are soft either way.
  double p = 1;

  /// The field of class numbers, or of probabilities. It becomes float32, N x `num_classes`.
  std::string labels = "label";

  /// The fields to mix. Empty means all that end in an image op.
  std::vector<std::string> images{};

  static constexpr std::string_view name = Pastes ? "cutmix" : "mixup";
  void describe(Arguments& argument) {
    argument("alpha", alpha);
    argument("num_classes", num_classes);
    argument("label_smoothing", label_smoothing);
    argument("p", p);
    argument("labels", labels);
    argument("images", images);
  }
};

/// Makes each image a weighted sum of itself and another.
using MixUp = Mixing<false>;

/// Pastes a rectangle of another image into each.
using CutMix = Mixing<true>;

/// Draws one of its ops for each batch, as torchvision's `RandomChoice`.
struct OneOf {
  std::vector<std::variant<MixUp, CutMix>> ops{};

  /// A weight for each op. Empty means equal ones.
  std::vector<double> p{};

  static constexpr std::string_view name = "one_of";

  /// Describes every member except `ops`, which is not a plain argument.
  void describe(Arguments& argument) { argument("p", p); }
};

using BatchOp = std::variant<MixUp, CutMix, OneOf>;

}  // namespace stoker
