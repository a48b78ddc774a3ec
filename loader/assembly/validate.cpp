#include "loader/assembly/validate.hpp"

#include <algorithm>
#include <cstring>

#include "base/text/text.hpp"
#include "gpu_collate/decode/decoder.hpp"
#include "loader/collators/collator.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

using Form = FieldPlan::Form;

/// No window lies farther from the origin, so that widening one cannot overflow.
constexpr int kFarthest = 1 << 30;

[[noreturn]] void refuse_record(std::string_view what) {
  throw WorkerError(fmt::format("a worker sent a record with a wrong {}", what));
}

void require(bool holds, std::string_view what) {
  if (!holds) refuse_record(what);
}

bool is_side(std::int64_t length) { return length >= 1 && length <= kMaxSide; }

bool is_type_of(const FieldPlan& field, const TensorType& type, const Limits& limits) {
  if (field.fixed) return type == *field.fixed;
  if (field.form == Form::host_bytes) return type == TensorType{};
  return is_within(type.shape, to_size(limits.sample_bytes)) && field.type.admits(type) &&
         collator_of(field).admits(field, type);
}

/// The bytes of an image's pixels inside a rectangle.
std::size_t window_bytes(Rect held, const FieldPlan& field) {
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
  const std::size_t bytes = window_bytes(held, field);
  require(well_formed(pass) && may_leave(pass, bytes) &&
              may_leave_effects(*field.image, {pass.x.out, pass.y.out}),
          "pass");
  const int channels = field.format.channels;
  require(record.shape == Shape::of({pass.y.out, pass.x.out, channels}) &&
              can_blend(field.lookup.empty() ? record.dtype : DType::uint8, channels),
          "output");
  require(steps.early_effects == 0 ||
              may_leave_early_effects(*field.image, {held.x.size(), held.y.size()}),
          "window");
  Rect needed = input_of(pass, output_of(pass));
  if (steps.frame.is_used()) {
    require(may_leave_frame(*field.image, needed), "frame");
    const Pass first = steps.frame.pass_for(needed);
    require(well_formed(first), "frame");
    needed = input_of(first, output_of(first));
  }
  require(held.x.covers(needed.x) && held.y.covers(needed.y) &&
              (record.kind == Record::Kind::packed || bytes == record.bytes),
          "window");
  return steps;
}

/// Only the header needs a check, since the decoder's kernels do not trust the rest.
PackedHeader header_of(const Record& record, Bytes packed, Rect held) {
  PackedHeader header{record.decoder};
  require(record.offset % kPackedAlignment == 0 && packed.size() >= header.bytes.size(), "offset");
  copy_bytes(packed.first(header.bytes.size()), header.bytes.data());
  const gpu::Decoder* const decoder = gpu::find_decoder(record.decoder);
  require(
      decoder != nullptr && decoder->accepts(header, packed.size(), {held.x.size(), held.y.size()}),
      "image header");
  return header;
}

}  // namespace

CheckedRecord validate(const Record& record, Bytes slot, const Plan& plan, Handoff handoff) {
  require(std::size_t{record.offset} + record.bytes <= slot.size(), "offset");
  CheckedRecord checked(record, slot.subspan(record.offset, record.bytes));
  if (record.is_message()) return checked;
  require(record.field < plan.fields.size(), "field");
  const FieldPlan& field = plan.fields[record.field];
  const TensorType type = checked.type();
  require(is_type_of(field, type, plan.limits), "type");
  if (handoff == Handoff::inspected) {
    require(record.kind == Record::Kind::inspected, "kind");
    return checked;
  }
  const bool is_packed = record.kind == Record::Kind::packed;
  if (is_packed || record.kind == Record::Kind::decoded) {
    require(handoff >= (is_packed ? Handoff::packed : Handoff::decoded) &&
                field.form == Form::image && (!is_packed || field.image->decode),
            "kind");
    require(record.begin == 0 && record.total == record.bytes, "size");
    checked.steps = steps_of(record, field);
    if (is_packed) checked.packed = header_of(record, checked.payload, checked.steps->held);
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
