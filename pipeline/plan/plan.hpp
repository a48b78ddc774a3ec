#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/math/random.hpp"
#include "pipeline/index/index.hpp"
#include "pipeline/order/sampler.hpp"
#include "pipeline/pixels/effects/effect.hpp"
#include "pipeline/plan/geometry.hpp"
#include "pipeline/plan/value_type.hpp"
#include "pipeline/spec/pipeline_spec.hpp"

namespace stoker {

/// An op that moves pixels. `draw` picks its random parameters for one image, and expresses the op
/// as windows and resamples, so the back ends need no code for the op itself.
struct GeometryStep {
  std::uint64_t key;  ///< Keys its random draws. See `FieldBuilder::key`.
  std::function<void(Geometry&, Random&)> draw;
};

using Effects = std::vector<Effect>;

/// An op that keeps an image's size. With probability `p`, `draw` appends its effects.
struct EffectStep {
  std::uint64_t key;
  double p;
  std::function<void(Extent, Random&, Effects&)> draw;
  bool warps = false;                  ///< Whether any of its effects may move pixels.
  std::optional<Direction> mirrors{};  ///< Set if they do that only as a flip does.
};

/// How pixels follow another field: the filter that resizes and warps them, and what pads them.
struct Following {
  ResampleFilter filter = ResampleFilter::nearest;
  std::uint32_t fill = 0;
};

/// Consecutive image ops: effects on the whole picture, ops that move pixels, and more effects.
struct ImageSteps {
  static constexpr int kMostChannels = 4;

  std::optional<DecodeImage> decode{};  ///< None if the value is already pixels.
  std::vector<EffectStep> early_effects{};
  std::size_t most_early_effects = 0;
  std::vector<GeometryStep> geometry{};
  std::vector<EffectStep> effects{};
  std::size_t most_effects = 0;  ///< The most effects that one image can get.
  bool blurs = false;

  /// The largest picture whose early effects, and the largest `Frame`, that a worker may leave to
  /// the back end. Each is 0 if the ops make none.
  std::int64_t most_early_pixels = 0;
  std::int64_t most_frame_pixels = 0;

  /// Whether the field's first move is in these steps. The field's transform starts there, or
  /// at its first image if nothing moves.
  bool leads = false;

  /// Set if the image takes its leader's size and transform before `geometry`.
  std::optional<Following> follows{};

  // What the ops require of the pixels. It may be possible to check that only once a sample is
  // read.
  std::optional<int> channels{};
  bool blends = false;  ///< If true, the pixels must satisfy `can_blend`.
};

/// Whether such pixels can be interpolated. They are also the only ones that the GPU processes.
inline bool can_blend(DType dtype, int channels) {
  return dtype == DType::uint8 && (channels == 1 || channels == 3);
}

/// The most effects, and the largest image with effects, that a worker leaves to the back end. This
/// bounds the back end's scratch memory. Beyond these, the worker applies the effects itself.
constexpr std::size_t kMostEffectsLeft = 16;
constexpr std::int64_t kMostPixelsLeft = std::int64_t{1} << 21;

inline bool may_leave_effects(const ImageSteps& steps, Extent size) {
  return steps.effects.empty() || (steps.most_effects <= kMostEffectsLeft &&
                                   std::int64_t{size.width} * size.height <= kMostPixelsLeft);
}

inline bool may_leave_early_effects(const ImageSteps& steps, Extent size) {
  return std::int64_t{size.width} * size.height <= steps.most_early_pixels &&
         std::max(size.width, size.height) <= kLongestSideLeft &&
         steps.most_early_effects + steps.most_effects <= kMostEffectsLeft;
}

/// `part` is what the last pass needs of the frame's output.
inline bool may_leave_frame(const ImageSteps& steps, Rect part) {
  return !part.empty() && std::int64_t{part.x.size()} * part.y.size() <= steps.most_frame_pixels;
}

/// The highest rate, in Hz, that sound is resampled from or to. It bounds the filter's table.
constexpr int kMostSampleRate = 1'000'000;

/// libsndfile's limit.
constexpr int kMostSoundChannels = 1024;

/// The rate and channels that a clip must have, or else be a bad sample.
struct RequiredSound {
  static constexpr int kAny = 0;

  /// None of the source's first clips could be read, so no clip is known to match them.
  static constexpr int kUnknown = -1;

  int sample_rate = kAny;
  int channels = kAny;
};

struct AudioStep {
  DecodeAudio op;

  /// Stands in for the keys that the op leaves out. The worker that lists the source finds it, and
  /// stores it in the index.
  RequiredSound required{};
};

/// Turns a class number, or probabilities, into the float32 probabilities that batch ops mix.
struct SoftLabel {
  int classes = 0;
  double smoothing = 0;
};

/// A user's op.
struct UserStep {
  std::string name;
  std::size_t number = 0;  ///< Its position among the user's ops of all the fields.
  std::uint64_t key = 0;   ///< Keys its random draws.
  bool takes_tensor = false;
  ValueType result{};
};

struct BoxStep {
  AsBoxes op;
  bool guides = false;  ///< Whether one of the picture's ops looks at these boxes.
};

struct KeypointStep {
  AsKeypoints op;
};

struct MaskStep {
  AsMasks op;
  std::uint8_t fill = 0;
};

/// Keeps the rows of the boxes that the leader has kept.
struct RowStep {};

/// Takes pixels through a transform that may have warps, which `ImageSteps::follows` cannot.
struct WarpStep {
  Following following;
};

/// Turns a packed row's integers into the bytes of the narrowest type that holds them.
struct NarrowRow {};

/// Turns a packed row's `segment_ids` into the bytes of its documents' lengths, as int32.
struct DocumentLengths {};

/// A step that a worker runs. Each has a `make_value` in workers/program/values/.
using ValueStep = std::variant<AudioStep, DecodeNpy, ParseInt, ParseFloat, Cast, ImageSteps,
                               UserStep, SoftLabel, BoxStep, KeypointStep, MaskStep, RowStep,
                               WarpStep, SizeAndCrop, NarrowRow, DocumentLengths>;

/// How rows whose first extents differ become one tensor.
struct Sequence {
  bool joined = false;  ///< True for `concat`, false for `pad`.
  Pad pad{};
};

/// What a field says about the objects in a picture. `rows` are any values, one for each box.
enum class Annotation : std::uint8_t { none, boxes, keypoints, masks, rows };

/// What is known of a field's transforms before any sample is read.
struct Published {
  struct WantedBoxes {
    std::string where;  ///< The op that looks at them, for messages.
    std::optional<std::string> field;
  };

  bool has_picture = false;  ///< Whether the field has pixels, at any step.
  bool gives_size = false;   ///< Whether it decodes or moves them. If not, masks stay as they are.
  std::optional<Extent> size{};  ///< After the last move, if that is the same for all samples.
  bool warps = false;
  bool flips = false;
  std::int64_t most_frame_pixels = 0;
  std::string repeats_pixels_at{};  ///< An op that pads with anything but a constant, if any does.
  std::optional<WantedBoxes> wanted_boxes{};
  std::optional<PadImage> padding{};  ///< Masks that follow are padded alike.
};

/// A column goes through `steps` in the worker, and then through `image` or `sequence`, if either.
struct FieldPlan {
  enum class Form : std::uint8_t {
    host_bytes,  ///< Kept on the host, unless the `PackedForm` makes tensors of them.
    tensor,      ///< Finished by the worker, and collated.
    image,       ///< The back end may do the last pass and the effects, and writes it in `format`.
  };

  std::string name;
  std::vector<std::size_t> columns;  ///< A sample gives the first of these that it has.
  std::vector<ValueStep> steps;
  bool steps_keep_length = true;  ///< Whether each row is as long after `steps` as in its column.
  std::optional<ImageSteps> image;
  std::optional<Sequence> sequence;

  /// Together with `sequence`, a row is a stack of masks, n x H x W. Otherwise it is an image.
  std::optional<PadImage> pad_image;

  std::optional<std::size_t> leader;  ///< The field that it follows.
  Annotation annotation = Annotation::none;
  bool is_followed = false;
  Published published;
  std::optional<int> fill;  ///< What the padding rows of a follower hold, unless it is normalized.

  Form form = Form::host_bytes;

  /// The type of one row before any padding. An image is H x W x C here, whatever its layout.
  ValueType type;
  std::optional<TensorType> fixed;  ///< `type.fixed()`.

  Layout layout = Layout::nhwc;

  /// If the number of channels depends on the sample, this has the likeliest. Workers finish the
  /// samples that have another number.
  PixelFormat format;

  /// The bits of the element for channel c's value v, at [256 * c + v]. Empty without `normalize`.
  std::vector<std::uint32_t> lookup;
};

/// One named entry of a batch.
struct Output {
  enum class Part : std::uint8_t {
    values,
    lengths,  ///< A sequence's `NAME_length` or `NAME_offsets`.
    sizes,    ///< A padded image's `NAME_size`.
    packed,   ///< Not a field's own: the loader makes it of packed rows.
  };
  static constexpr std::size_t kFieldParts = 3;

  std::string name;
  std::size_t field = 0;
  Part part = Part::values;
  std::size_t made = 0;  ///< For `Part::packed`, its number in `PackedForm::made`.
};

/// A mixup or a cutmix.
struct MixChoice {
  double share = 1;  ///< The share of batches for which it is chosen.
  double p = 1;
  double alpha = 1;
  bool pastes = false;
  std::vector<std::size_t> images;  ///< The numbers of the fields to mix.
};

/// A batch op.
struct BatchStep {
  std::uint64_t key;
  std::vector<MixChoice> choices;
};

struct PackedForm;

/// A pipeline, checked against its data and ready to run. Parent and workers compile the same one.
struct Plan {
  std::vector<FieldPlan> fields;
  Limits limits;
  std::vector<Output> outputs{};
  std::vector<BatchStep> batch_steps{};
  std::size_t soft_labels = 0;  ///< The number of the field with the labels that batch ops mix.

  /// The numbers of all the fields, each after the one that it follows.
  std::vector<std::size_t> leaders_first{};

  /// Null unless the samples are packed rows.
  std::shared_ptr<const PackedForm> packed{};

  /// `nhwc` leaves the axes of a tensor as they are.
  [[nodiscard]] Layout layout_of(const Output& output) const {
    return output.part == Output::Part::values ? fields[output.field].layout : Layout::nhwc;
  }

  [[nodiscard]] bool has_images() const {
    return std::ranges::count(fields, FieldPlan::Form::image, &FieldPlan::form) > 0;
  }
};

/// Gives the result type of the user's op with this `UserStep::number`, for a type of input.
using UserResult = std::function<ValueType(std::size_t number, const ValueType& input)>;

/// Compiles the fields but not the batch ops. Throws a PipelineError that names the key at fault.
Plan compile(const PipelineSpec& spec, const Schema& schema, const UserResult& user_result = {});

/// Packs what only a worker can find out, to be stored in the index: the result types of the user's
/// ops, and what each `AudioStep` requires.
std::vector<std::uint8_t> pack_user_op_types(const std::vector<ValueType>& user_results,
                                             const std::vector<RequiredSound>& sound);

/// Compiles the whole pipeline. It takes from the index what `pack_user_op_types` packed, so it
/// needs neither the user's code nor the data.
Plan compile(const PipelineSpec& spec, const Index& index);

/// Draws the geometry of the image at `place` in the order. A follower needs its `leader`'s
/// transform. Throws BadData.
void draw(const ImageSteps& steps, std::int64_t max_pixels, Extent image, Place place,
          Geometry& geometry, const Leader* leader = nullptr);

/// Draws the effects of the image at `place`. `size` is its size when they run.
void draw_effects(std::span<const EffectStep> steps, Extent size, Place place, Effects& effects);

/// Draws those of the same effects that move pixels, and adds them to a transform.
void publish_effects(std::span<const EffectStep> steps, Place place, Transform& transform);

/// Draws a uniformly random position for a window inside an image.
Rect draw_position(Extent window, Extent image, Random& random);

}  // namespace stoker
