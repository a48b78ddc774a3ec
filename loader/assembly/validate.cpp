#include "loader/assembly/validate.hpp"

#include <algorithm>
#include <cstring>

#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

using Form = FieldPlan::Form;

/// A window may be widened past this without overflow.
constexpr int kFarthest = 1 << 30;

[[noreturn]] void refuse(std::string_view what) {
  throw WorkerError(fmt::format("a worker sent a record with a wrong {}", what));
}

void require(bool holds, std::string_view what) {
  if (!holds) refuse(what);
}

bool is_side(std::int64_t length) { return length >= 1 && length <= kMaxSide; }

bool is_type_of(const FieldPlan& field, const TensorType& type, const Limits& limits) {
  if (field.fixed) return type == *field.fixed;
  if (field.form == Form::host_bytes) return type == TensorType{};
  if (!is_within(type.shape, to_size(limits.sample_bytes)) || !field.type.admits(type))
    return false;
  return !field.sequence ||
         (type.shape.rank > 0 &&
          type.shape.extents[0] <= field.sequence->pad.length.value_or(INT32_MAX));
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
  require(well_formed(pass) && may_leave(pass, bytes) &&
              may_leave_effects(*field.image, {pass.x.out, pass.y.out}),
          "pass");
  const int channels = field.format.channels;
  require(record.shape == Shape::of({pass.y.out, pass.x.out, channels}) &&
              can_blend(field.lookup.empty() ? record.dtype : DType::uint8, channels),
          "output");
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

CheckedRecord validate(const Record& record, Bytes slot, const Plan& plan, Handoff handoff) {
  require(std::size_t{record.offset} + record.bytes <= slot.size(), "offset");
  CheckedRecord checked{record, slot.subspan(record.offset, record.bytes), {}, {}};
  if (record.kind == Record::Kind::bad || record.kind == Record::Kind::unreadable) return checked;
  require(record.field < plan.fields.size(), "field");
  const FieldPlan& field = plan.fields[record.field];
  const TensorType type = checked.type();
  require(is_type_of(field, type, plan.limits), "type");
  if (handoff == Handoff::inspected) {
    require(record.kind == Record::Kind::inspected, "kind");
    return checked;
  }
  const bool is_scan = record.kind == Record::Kind::scan;
  if (is_scan || record.kind == Record::Kind::decoded) {
    require(handoff >= (is_scan ? Handoff::scan : Handoff::decoded) && field.form == Form::image,
            "kind");
    require(record.begin == 0 && record.total == record.bytes, "size");
    checked.steps = steps_of(record, field);
    if (is_scan) checked.scan = frame_of(record, checked.payload, checked.steps->held);
    return checked;
  }
  require(record.kind == Record::Kind::finished, "kind");
  require(field.form == Form::host_bytes ? record.total <= to_size(plan.limits.sample_bytes)
                                         : record.total == type.bytes(),
          "size");
  require(record.begin <= record.total && record.bytes <= record.total - record.begin, "size");
  return checked;
}

}  // namespace stoker
