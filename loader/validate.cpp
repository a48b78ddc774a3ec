#include "loader/validate.hpp"

#include <algorithm>
#include <cstring>

#include "core/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

using Form = FieldPlan::Form;

/// A window may be widened past this without overflow.
constexpr int kFarthest = 1 << 30;

void require(bool holds, std::string_view what) {
  if (!holds) throw WorkerError(fmt::format("a worker sent a record with a wrong {}", what));
}

bool is_side(std::int64_t length) { return length >= 1 && length <= kMaxSide; }

bool is_shape_of(const FieldPlan& field, const Shape& shape, const Limits& limits) {
  if (field.form == Form::host_bytes) return shape == Shape{};
  if (field.shape) return shape == *field.shape;
  const int height = shape.extents[0];
  const int width = shape.extents[1];
  return shape == Shape::of({height, width, field.format.channels}) && is_side(height) &&
         is_side(width) && shape.elements() <= to_size(limits.sample_bytes);
}

/// The bytes of an image's pixels inside a rectangle.
std::size_t bytes_of(Rect held, const FieldPlan& field) {
  require(is_side(std::int64_t{held.x.end} - held.x.begin) &&
              is_side(std::int64_t{held.y.end} - held.y.begin) &&
              std::min(held.x.begin, held.y.begin) >= -kFarthest &&
              std::max(held.x.end, held.y.end) <= kFarthest,
          "window");
  return ImageView{nullptr, held, field.format.channels}.bytes();
}

StepsLeft steps_of(const Record& record, const FieldPlan& field) {
  StepsLeft steps;
  std::memcpy(&steps, record.steps_left.data(), sizeof steps);
  const Pass& pass = steps.pass;
  const Rect held = steps.held;
  const std::size_t bytes = bytes_of(held, field);
  require(well_formed(pass) && may_leave(pass, bytes), "pass");
  require(record.shape == Shape::of({pass.y.out, pass.x.out, field.format.channels}), "output");
  const Rect needed = input_of(pass, output_of(pass));
  require(held.x.covers(needed.x) && held.y.covers(needed.y) &&
              (record.kind == Record::Kind::scan || bytes == record.bytes),
          "window");
  return steps;
}

/// The rest of a packed scan is read only by kernels that do not trust it.
JpegFrame frame_of(const Record& record, Bytes packed, Rect held) {
  JpegFrame frame;
  require(record.offset % alignof(JpegFrame) == 0 && packed.size() >= sizeof frame, "offset");
  std::memcpy(&frame, packed.data(), sizeof frame);
  require(well_formed(frame, packed.size()) && frame.window.x.size() == held.x.size() &&
              frame.window.y.size() == held.y.size(),
          "JPEG frame");
  return frame;
}

}  // namespace

CheckedRecord validate(const Record& record, Bytes slot, const Plan& plan, Cut cut) {
  require(std::size_t{record.offset} + record.bytes <= slot.size(), "offset");
  CheckedRecord checked{record, slot.subspan(record.offset, record.bytes), {}, {}};
  if (record.kind == Record::Kind::bad || record.kind == Record::Kind::unreadable) return checked;
  if (cut == Cut::inspected) {
    require(record.kind == Record::Kind::inspected, "kind");
    return checked;
  }

  require(record.field < plan.fields.size(), "field");
  const FieldPlan& field = plan.fields[record.field];
  require(is_shape_of(field, record.shape, plan.limits), "shape");
  const bool is_scan = record.kind == Record::Kind::scan;
  if (is_scan || record.kind == Record::Kind::decoded) {
    require(cut >= (is_scan ? Cut::scan : Cut::decoded) && field.form == Form::image, "kind");
    require(record.begin == 0 && record.total == record.bytes, "size");
    checked.steps = steps_of(record, field);
    if (is_scan) checked.scan = frame_of(record, checked.payload, checked.steps->held);
    return checked;
  }
  require(record.kind == Record::Kind::finished, "kind");
  require(field.form == Form::host_bytes ? record.total <= to_size(plan.limits.sample_bytes)
                                         : record.total == row_bytes(field, record.shape),
          "size");
  require(record.begin <= record.total && record.bytes <= record.total - record.begin, "size");
  return checked;
}

}  // namespace stoker
