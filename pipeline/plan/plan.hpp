#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/math/random.hpp"
#include "pipeline/index/index.hpp"
#include "pipeline/order/sampler.hpp"
#include "pipeline/pixels/effects/effect.hpp"
#include "pipeline/plan/audio.hpp"
#include "pipeline/plan/geometry.hpp"
#include "pipeline/plan/value_type.hpp"
#include "pipeline/spec/pipeline_spec.hpp"

namespace stoker {

/// An op that moves pixels. It draws its parameters, and says what it does in windows and
/// resamples; the back ends never learn its name.
struct GeometryStep {
  std::uint64_t key;  ///< Of its draws: from the seed, the field, the op and its occurrence.
  std::function<void(Geometry&, Random&)> draw;
};

using Effects = std::vector<Effect>;

/// An op that keeps an image's size. With probability `p`, it draws some effects and adds them.
struct EffectStep {
  std::uint64_t key;
  double p;
  std::function<void(Extent, Random&, Effects&)> draw;
};

/// A run of image ops: those that move pixels, and then those that are effects.
struct ImageSteps {
  static constexpr int kMostChannels = 4;

  std::optional<DecodeImage> decode{};  ///< None if the value is already pixels.
  std::vector<GeometryStep> geometry{};
  std::vector<EffectStep> effects{};
  std::size_t most_effects = 0;  ///< That one image can draw.
  bool blurs = false;

  /// The field's first move is here. A follower starts from this size, or else the first image's.
  bool leads = false;

  /// Set if the image is first brought to its leader's size, and how.
  std::optional<Filter> follows{};

  // What the ops ask of the pixels, which may be known only once a sample is read.
  std::optional<int> channels{};
  bool blends = false;  ///< They must be such that `can_blend`.
};

/// Whether pixels can be resampled by more than picking the nearest, and whether a GPU takes them.
inline bool can_blend(DType dtype, int channels) {
  return dtype == DType::uint8 && (channels == 1 || channels == 3);
}

/// A back end is left this many effects, on an image of this many pixels, at most. That bounds its
/// scratch memory. The worker finishes any other.
constexpr std::size_t kMostEffectsLeft = 16;
constexpr std::int64_t kMostPixelsLeft = std::int64_t{1} << 21;

inline bool may_leave_effects(const ImageSteps& steps, Extent size) {
  return steps.effects.empty() || (steps.most_effects <= kMostEffectsLeft &&
                                   std::int64_t{size.width} * size.height <= kMostPixelsLeft);
}

/// Makes a class number, or probabilities, into the float32 probabilities that batch ops mix.
struct SoftLabel {
  int classes = 0;
  double smoothing = 0;
};

/// A user's op.
struct UserStep {
  std::string name;
  std::size_t number = 0;  ///< Among the user's ops in all the fields, in order.
  std::uint64_t key = 0;   ///< Of its draws.
  bool takes_tensor = false;
  ValueType result{};
};

/// Makes one value from another, in a worker. Each has its `make_value` in workers/values/.
using ValueStep =
    std::variant<AudioStep, DecodeNpy, ParseInt, ParseFloat, Cast, ImageSteps, UserStep, SoftLabel>;

/// How rows whose first extents differ become one tensor.
struct Sequence {
  bool joined = false;  ///< By `concat`. Otherwise they are padded.
  Pad pad{};
};

/// A column goes through `steps` in the worker, and then through `image` or `sequence`, if either.
struct FieldPlan {
  enum class Form : std::uint8_t {
    host_bytes,  ///< Kept on the host.
    tensor,      ///< Finished by the worker, and collated.
    image,       ///< The back end may do the last pass and the effects, and writes it in `format`.
  };

  std::string name;
  std::vector<std::size_t> columns;  ///< A sample gives the first of these that it has.
  std::vector<ValueStep> steps;
  bool steps_keep_length = true;  ///< Whether each row is as long after `steps` as in its column.
  std::optional<ImageSteps> image;
  std::optional<Sequence> sequence;
  std::optional<std::size_t> leader;  ///< The field that it follows.
  std::optional<int> fill;  ///< Of a follower that is not normalized: what its padding rows hold.

  Form form = Form::host_bytes;

  /// Of one row, before any padding. An image is H x W x C, whatever its layout.
  ValueType type;
  std::optional<TensorType> fixed;  ///< `type.fixed()`.

  Layout layout = Layout::nhwc;

  /// Where the channels depend on the sample, these are the likeliest. The worker finishes the
  /// rest.
  PixelFormat format;

  /// The bits of the element for channel c's value v, at [256 * c + v]. Empty without `normalize`.
  std::vector<std::uint32_t> lookup;
};

/// Something that a batch holds by name.
struct Output {
  std::string name;
  std::size_t field = 0;
  bool is_measure = false;  ///< The lengths or the offsets of a sequence.
};

/// A mixup or a cutmix.
struct MixChoice {
  double share = 1;  ///< Of the batches for which it is chosen.
  double p = 1;
  double alpha = 1;
  bool pastes = false;
  std::vector<std::size_t> images;  ///< Fields.
};

/// A batch op.
struct BatchStep {
  std::uint64_t key;
  std::vector<MixChoice> choices;
};

/// A pipeline, checked against its data and ready to run. Parent and workers compile the same one.
struct Plan {
  std::vector<FieldPlan> fields;
  Limits limits;
  std::vector<Output> outputs{};
  std::vector<BatchStep> batch_steps{};
  std::size_t soft_labels = 0;  ///< The field that those mix with the images.

  [[nodiscard]] bool has_images() const {
    return std::ranges::count(fields, FieldPlan::Form::image, &FieldPlan::form) > 0;
  }
};

/// The type of what a user's op, given by its `UserStep::number`, makes of its input.
using UserResult = std::function<ValueType(std::size_t number, const ValueType& input)>;

/// The fields, without the batch ops. A pure function. Throws PipelineError, naming the key.
Plan compile(const PipelineSpec& spec, const Schema& schema, const UserResult& user_result = {});

/// What only a worker can find out, for `add_annex`: the types of the user's ops' results, and what
/// each `AudioStep` requires.
std::vector<std::uint8_t> pack_user_op_types(const std::vector<ValueType>& user_results,
                                             const std::vector<RequiredSound>& sound);

/// The whole plan, with what the index's annex adds. So it needs neither the user's ops nor the
/// data.
Plan compile(const PipelineSpec& spec, const Index& index);

/// Draws what happens to an image of a given size at a given place. `leader` is the size that
/// the image it follows starts from, if there is one. Throws BadData.
void draw(const ImageSteps& steps, std::int64_t max_pixels, Extent image, Place place,
          Geometry& geometry, Extent leader = {});

/// Adds the effects that follow, on an image of the size that those steps end with.
void draw_effects(const ImageSteps& steps, Extent size, Place place, Effects& effects);

/// A window that fits in an image, at a uniformly drawn place.
Rect draw_place(Extent window, Extent image, Random& random);

}  // namespace stoker
