#include "workers/field_loader.hpp"

#include <algorithm>
#include <cstring>

#include "core/clock.hpp"
#include "core/faults.hpp"
#include "core/text.hpp"

namespace stoker {
namespace {

using Form = FieldPlan::Form;

/// Where a rectangle of the input lies in the output of a pass that only crops.
Rect renumbered(Rect rect, const Pass& crop) {
  return {{rect.x.begin - crop.x.origin, rect.x.end - crop.x.origin},
          {rect.y.begin - crop.y.origin, rect.y.end - crop.y.origin}};
}

ImageView image_in(Buffer& buffer, Rect rect, int channels) {
  ImageView image{nullptr, rect, channels};
  image.data = buffer.take(image.bytes()).data();
  return image;
}

}  // namespace

void FieldLoader::open(Bytes column, Cut cut, Place place, Effort& effort) {
  Stopwatch watch;
  column_ = column;
  if (field_.form != Form::image) {
    shape_ = field_.shape.value_or(Shape{});
    if (field_.form == Form::tensor && column_.size() != row_bytes(field_, shape_)) {
      throw BadData(fmt::format("the field \"{}\" takes {} bytes, and the source gave {}",
                                field_.name, row_bytes(field_, shape_), column_.size()));
    }
    return;
  }

  codec_ = &decoder_.codec_for(column_);
  draw(field_, limits_, codec_->open(column_, limits_), place, geometry_);
  const std::vector<Pass>& passes = geometry_.passes();
  shape_ = Shape::of({passes.back().y.out, passes.back().x.out, field_.format.channels});
  needed_.resize(passes.size() + 1);
  needed_.back() = output_of(passes.back());
  for (std::size_t i = passes.size(); i-- > 0;) needed_[i] = input_of(passes[i], needed_[i + 1]);
  window_ = needed_[0].empty() ? Rect::whole({1, 1}) : needed_[0];
  decoded_ = codec_->widen(window_);
  scan_bytes_ =
      cut == Cut::scan && may_leave_window(window_) ? packer_.open(column_) : std::nullopt;
  effort.decode_seconds += watch.lap();
}

bool FieldLoader::leaves_steps(Cut cut) const {
  return cut != Cut::finished && field_.form == Form::image && may_leave_window(decoded_);
}

bool FieldLoader::may_leave_window(Rect window) const {
  const std::vector<Pass>& passes = geometry_.passes();
  return std::all_of(passes.begin(), passes.end() - 1, only_crops) &&
         may_leave(passes.back(), ImageView{nullptr, window, field_.format.channels}.bytes());
}

ImageView FieldLoader::decoded_view(std::uint8_t* data) const {
  return {data, decoded_, field_.format.channels};
}

std::size_t FieldLoader::bytes(Cut cut) const {
  if (field_.form != Form::image) return column_.size();
  if (leaves_scan(cut)) return *scan_bytes_;
  return leaves_steps(cut) ? decoded_view(nullptr).bytes() : row_bytes(field_, shape_);
}

void FieldLoader::describe(Cut cut, Record& record) const {
  record.shape = shape_;
  record.total = bytes(cut);
  record.kind = Record::Kind::finished;
  if (!leaves_steps(cut)) return;
  const std::vector<Pass>& passes = geometry_.passes();
  StepsLeft left{passes.back(), leaves_scan(cut) ? window_ : decoded_};
  for (std::size_t i = 0; i + 1 < passes.size(); ++i) left.held = renumbered(left.held, passes[i]);
  record.kind = leaves_scan(cut) ? Record::Kind::scan : Record::Kind::decoded;
  static_assert(sizeof left <= sizeof record.steps_left);
  std::memcpy(record.steps_left.data(), &left, sizeof left);
}

bool FieldLoader::write(Cut cut, MutableBytes out, Effort& effort) {
  if (field_.form != Form::image) {
    std::ranges::copy(column_, out.begin());
    return true;
  }
  Stopwatch watch;
  if (leaves_scan(cut)) {
    const bool packed = packer_.pack(window_, out);
    effort.decode_seconds += watch.lap();
    return packed;
  }
  const bool leaves = leaves_steps(cut);
  const ImageView image =
      leaves ? decoded_view(out.data()) : image_in(images_[0], decoded_, field_.format.channels);
  codec_->decode(image);
  effort.decode_seconds += watch.lap();
  if (leaves) return true;
  finish_image(image, out);
  effort.transform_seconds += watch.lap();
  return true;
}

void FieldLoader::finish_image(ImageView image, MutableBytes out) {
  const std::vector<Pass>& passes = geometry_.passes();
  std::size_t holder = 0;
  for (std::size_t i = 0; i < passes.size(); ++i) {
    const bool last = i + 1 == passes.size();
    if (needed_[i + 1].empty()) continue;  // A later pass shows only its fill.
    if (!last && only_crops(passes[i])) {
      image.rect = renumbered(image.rect, passes[i]);
      continue;
    }
    holder = 1 - holder;
    const ImageView next = last && field_.lookup.empty()
                               ? ImageView{out.data(), needed_[i + 1], image.channels}
                               : image_in(images_[holder], needed_[i + 1], image.channels);
    host_pass_.run(passes[i], image, next);
    image = next;
  }
  if (!field_.lookup.empty()) convert_pixels(image, field_.format, field_.lookup, out.data());
}

std::string FieldLoader::inspect() {
  if (field_.form != Form::image) return {};
  const Pass& first = geometry_.passes().front();
  const Rect whole = codec_->widen(Rect::whole({first.x.in, first.y.in}));
  codec_->decode(image_in(images_[0], whole, field_.format.channels));
  return codec_->damage();
}

}  // namespace stoker
