#pragma once

#include <array>
#include <vector>

#include "codecs/image_decoder.hpp"
#include "codecs/jpeg_packer.hpp"
#include "ops/backend.hpp"
#include "ops/host_pass.hpp"
#include "ops/plan.hpp"
#include "shm/record.hpp"

namespace stoker {

/// Takes one field of one sample after another as far as a cut. Sizing comes before the work, so
/// that the result can be made in the slot that carries it. Throws BadData.
class FieldLoader {
 public:
  FieldLoader(const FieldPlan& field, const Limits& limits) : field_(field), limits_(limits) {}

  /// Takes the sample's column, which must stay valid. For an image, reads the header and draws.
  /// The calls that follow may name this cut, or one that leaves less.
  void open(Bytes column, Cut cut, Place place, Effort& effort);

  /// The size of the result at a cut. A sample that can't be cut there is finished instead.
  [[nodiscard]] std::size_t bytes(Cut cut) const;

  /// Sets what a record says about the result.
  void describe(Cut cut, Record& record) const;

  /// Makes the result, once after each `open`. Returns false if a scan turns out not to be one
  /// that can be left.
  bool write(Cut cut, MutableBytes out, Effort& effort);

  /// In place of `write`: decodes all of the sample, and returns what is damaged in it.
  std::string inspect();

 private:
  [[nodiscard]] bool leaves_steps(Cut cut) const;
  [[nodiscard]] bool leaves_scan(Cut cut) const { return cut == Cut::scan && scan_bytes_; }
  [[nodiscard]] bool may_leave_window(Rect window) const;
  [[nodiscard]] ImageView decoded_view(std::uint8_t* data) const;
  void finish_image(ImageView image, MutableBytes out);

  const FieldPlan& field_;
  const Limits& limits_;
  Bytes column_;
  Shape shape_;

  ImageDecoder decoder_;
  ImageCodec* codec_ = nullptr;
  Geometry geometry_;
  std::vector<Rect> needed_;  ///< Of each pass's input, and last the whole output.
  Rect window_;               ///< The first of those, or one pixel if that is empty.
  Rect decoded_;              ///< What the codec decodes for it.
  JpegPacker packer_;
  std::optional<std::size_t> scan_bytes_;
  HostPass host_pass_;
  std::array<Buffer, 2> images_;
};

}  // namespace stoker
