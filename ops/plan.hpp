#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/index.hpp"
#include "core/pipeline_spec.hpp"
#include "core/random.hpp"
#include "core/sampler.hpp"
#include "ops/geometry.hpp"

namespace stoker {

/// An op that moves pixels. It draws its parameters, and says what it does in windows and
/// resamples; the back ends never learn its name.
struct GeometryStep {
  std::uint64_t key;  ///< Of its draws: from the seed, the field, the op and its occurrence.
  std::function<void(Geometry&, Random&)> draw;
};

struct FieldPlan {
  enum class Form : std::uint8_t {
    host_bytes,  ///< The column as stored, kept on the host.
    tensor,      ///< The column as stored, collated.
    image,       ///< Decoded, put through `steps`, and written in `format`.
  };

  std::string name;
  std::size_t column = 0;
  Form form = Form::host_bytes;
  DType dtype = DType::uint8;

  /// Of one row; H x W x C for an image, whatever its layout. None if it depends on the sample.
  std::optional<Shape> shape;

  std::vector<GeometryStep> steps;
  Layout layout = Layout::nhwc;
  PixelFormat format;

  /// The bits of the element for channel c's value v, at [256 * c + v]. Empty for uint8.
  std::vector<std::uint32_t> lookup;
};

/// A pipeline, checked against its data and ready to run. Parent and workers compile the same one.
struct Plan {
  std::vector<FieldPlan> fields;
  Limits limits;
};

/// A pure function. Throws PipelineError, naming the key.
Plan compile(const PipelineSpec& spec, const Schema& schema);

/// Draws what happens to an image of a given size at a given place. Throws BadData.
void draw(const FieldPlan& field, const Limits& limits, Extent image, Place place,
          Geometry& geometry);

inline std::size_t row_bytes(const FieldPlan& field, const Shape& shape) {
  return shape.elements() * size_of(field.dtype);
}

}  // namespace stoker
