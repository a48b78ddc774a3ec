#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/plan.hpp"

namespace stoker {

/// One field's plan while its ops are added. It knows the type of the value so far.
class FieldBuilder {
 public:
  FieldBuilder(const PipelineSpec& spec, const std::string& name, const Schema& schema,
               std::size_t column);

  void begin_op(std::string_view name) { ops_.push_back(name); }

  /// Throws PipelineError about the current op, or about one of its keys.
  [[noreturn]] void refuse(std::string_view key, std::string_view problem) const;

  /// Refuses the op unless the value is a uint8 image. Returns its channels.
  int require_pixels() const;

  /// A `size` of one number or two, checked.
  [[nodiscard]] Extent extent_of(const Size& size) const;

  /// An argument given for all channels or for each, as one value for each.
  template <class T>
  [[nodiscard]] std::vector<T> per_channel(std::string_view key, const OneOrMore<T>& given) const {
    require_per_channel(key, given.values.size());
    if (given.values.size() > 1) return given.values;
    return std::vector<T>(to_size(require_pixels()), given.values[0]);
  }

  // What ops are made of.

  void decode(int channels);

  /// `result` is the size that the op gives every image, if there is one.
  void move_pixels(std::optional<Extent> result, std::function<void(Geometry&, Random&)> draw);

  /// Maps each channel's 256 values to elements of another type. Nothing can follow this.
  void convert(DType dtype, Layout layout, std::vector<std::uint32_t> lookup);

  FieldPlan finish();

 private:
  void require_per_channel(std::string_view key, std::size_t given) const;

  const PipelineSpec& spec_;
  FieldPlan field_;
  std::optional<Extent> extent_;
  std::vector<std::string_view> ops_;
};

Filter filter_of(Interpolation interpolation);

// Each op checks its arguments and adds itself, in a file of its own.
void add_op(const DecodeImage& op, FieldBuilder& field);
void add_op(const Resize& op, FieldBuilder& field);
void add_op(const CenterCrop& op, FieldBuilder& field);
void add_op(const RandomCrop& op, FieldBuilder& field);
void add_op(const RandomResizedCrop& op, FieldBuilder& field);
void add_op(const RandomFlip& op, FieldBuilder& field);
void add_op(const Normalize& op, FieldBuilder& field);

}  // namespace stoker
