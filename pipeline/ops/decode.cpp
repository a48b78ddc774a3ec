// The ops that turn bytes into numbers.

#include "pipeline/pixels/elements.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

void compile_decode_audio(const DecodeAudio& op, FieldBuilder& field) {
  field.require_bytes("a file");
  if (op.sample_rate) field.require_between("sample_rate", *op.sample_rate, 1, kMostSampleRate);
  if (op.channels) field.require_between("channels", *op.channels, 1, kMostSoundChannels);
  field.add_step(AudioStep{op},
                 {true, DType::float32, Shape::of({kVaries, op.channels.value_or(kVaries)})});
}

void compile_decode_npy(const DecodeNpy& op, FieldBuilder& field) {
  field.require_bytes("a file");
  field.add_step(op, {true});
}

// A manifest's column may turn out to hold text or numbers, so the two parsers accept both.

void compile_parse_int(const ParseInt& op, FieldBuilder& field) {
  if (const auto dtype = field.type().dtype; dtype && is_integer(*dtype)) {
    field.cast(DType::int64);
    return;
  }
  field.require_bytes("text or integers (cast turns other numbers into integers)");
  field.add_step(op, {true, DType::int64, Shape{}});
}

void compile_parse_float(const ParseFloat& op, FieldBuilder& field) {
  if (field.type().is_tensor) {
    field.cast(DType::float32);
  } else {
    field.add_step(op, {true, DType::float32, Shape{}});
  }
}

}  // namespace

const OpKind<DecodeImage> kinds::kDecodeImage{
    .summary = "Turns a file's bytes into pixels, H x W x C.",
    .traits = {.input = OpTraits::Input::file, .decodes_image = true},
    .compile = [](const DecodeImage& op, FieldBuilder& field) { field.decode(op); },
};

const OpKind<DecodeAudio> kinds::kDecodeAudio{
    .summary = "Turns a sound file into float32, frames x channels.",
    .traits = {.input = OpTraits::Input::file},
    .compile = compile_decode_audio,
};

const OpKind<DecodeNpy> kinds::kDecodeNpy{
    .summary = "Turns a `.npy` file into its array.",
    .traits = {.input = OpTraits::Input::file},
    .compile = compile_decode_npy,
};

const OpKind<ParseInt> kinds::kParseInt{
    .summary = "Turns the text of a whole number into int64.",
    .traits = {.input = OpTraits::Input::text_or_integers},
    .compile = compile_parse_int,
};

const OpKind<ParseFloat> kinds::kParseFloat{
    .summary = "Turns the text of a number into float32.",
    .traits = {.input = OpTraits::Input::text_or_numbers},
    .compile = compile_parse_float,
};

}  // namespace stoker
