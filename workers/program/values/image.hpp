#pragma once

#include <array>
#include <vector>

#include "data/codecs/image/image_decoder.hpp"
#include "pipeline/pixels/host_pass.hpp"
#include "pipeline/plan/backend.hpp"
#include "workers/program/values/lazy_value.hpp"

namespace stoker {

/// A file or an array of pixels, put through image ops. Opening it reads the header, and draws the
/// ops' random parameters.
class ImageValue final : public LazyValue {
 public:
  /// `field` is given if these are its last steps, so that its format applies.
  ImageValue(const ImageSteps& steps, const FieldPlan* field, LazyValue& input,
             WorkerContext context);

  std::string inspect() override;

  // In place of `write`, the last pass and the effects may be left to the back end. It then gets
  // either the decoded window or a packed image. The sizes are none if this sample does not allow
  // that.

  [[nodiscard]] std::optional<std::size_t> window_bytes() const;
  [[nodiscard]] StepsLeft steps_after_window() const { return steps_left(sent_); }
  void write_window(MutableBytes out);

  std::optional<Packing> open_packing();
  [[nodiscard]] StepsLeft steps_after_packing() const { return steps_left(window_); }

  /// Returns false if the file turns out not to be one that the GPU can decode.
  bool write_packed(MutableBytes out);

 private:
  void begin(Place place) override;
  void make(MutableBytes out) override;

  Extent open_file(const DecodeImage& op, bool minds_damage);
  Extent open_array();
  void require_suitable_pixels() const;
  void draw_and_publish();
  [[nodiscard]] bool converts() const { return field_ != nullptr && !field_->lookup.empty(); }
  [[nodiscard]] Rect widen(Rect window) const;
  [[nodiscard]] bool leaves_early_effects() const {
    return may_leave_early_effects(steps_, extent_);
  }
  [[nodiscard]] std::optional<Frame> frame() const;
  [[nodiscard]] bool may_leave_with(Rect held) const;
  [[nodiscard]] StepsLeft steps_left(Rect held) const;
  ImageView image_in(Buffer& buffer, Rect rect) const;
  void decode(const ImageView& out);
  void run_early_effects(const ImageView& image);
  void run_effects(const ImageView& image, MutableBytes out);

  const ImageSteps& steps_;
  const FieldPlan* field_;
  LazyValue& input_;
  const Leader* leader_;
  Leader* published_;
  Place place_;

  std::optional<ImageDecoder> decoder_;
  ImageCodec* codec_ = nullptr;  ///< Null for an array.
  Extent extent_;
  PixelType pixel_;
  int pixel_bytes_ = 0;

  Geometry geometry_;
  std::vector<Rect> needed_;  ///< Of each pass's input, and last the whole output.
  Rect window_;   ///< The first of those, but at least a pixel, or all for early effects.
  Rect decoded_;  ///< What is decoded for it.
  Rect sent_;     ///< The same, or only the needed part once the worker has run early effects.
  HostPass host_pass_;
  std::array<Buffer, 2> images_;
  Effects effects_;
  Buffer canvas_;
};

}  // namespace stoker
