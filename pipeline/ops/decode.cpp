// The ops that turn bytes into numbers.

#include "pipeline/pixels/elements.hpp"
#include "pipeline/plan/audio.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {

void add_op(const DecodeImage& op, FieldBuilder& field) { field.decode(op); }

void add_op(const DecodeAudio& op, FieldBuilder& field) {
  field.require_bytes("a file");
  if (op.sample_rate) field.require_between("sample_rate", *op.sample_rate, 1, kMostSampleRate);
  if (op.channels) field.require_between("channels", *op.channels, 1, kMostSoundChannels);
  field.add_step(AudioStep{op},
                 {true, DType::float32, Shape::of({kVaries, op.channels.value_or(kVaries)})});
}

void add_op(const DecodeNpy& op, FieldBuilder& field) {
  field.require_bytes("a file");
  field.add_step(op, {true});
}

// Whether a manifest's column is text or numbers depends on its cells, so these two take either.

void add_op(const ParseInt& op, FieldBuilder& field) {
  if (const auto dtype = field.type().dtype; dtype && is_integer(*dtype)) {
    add_op(Cast{DType::int64}, field);
    return;
  }
  field.require_bytes("text or integers (cast turns other numbers into integers)");
  field.add_step(op, {true, DType::int64, Shape{}});
}

void add_op(const ParseFloat& op, FieldBuilder& field) {
  if (field.type().is_tensor) {
    add_op(Cast{DType::float32}, field);
  } else {
    field.add_step(op, {true, DType::float32, Shape{}});
  }
}

}  // namespace stoker
