#include "codecs/audio_decoder.hpp"
#include "workers/values/lazy_value.hpp"

namespace stoker {
namespace {

class AudioValue final : public LazyValue {
 public:
  AudioValue(LazyValue& input, Workshop workshop) : LazyValue(workshop), input_(input) {}

 private:
  void begin(Place /*place*/) override {
    const Bytes file = input_.bytes();
    meter().enter(Meter::kDecode);
    const AudioInfo info = decoder_.open(file, limits());
    set_type({DType::float32, Shape::of({checked_extent(to_size(info.frames)), info.channels})});
  }

  void make(MutableBytes out) override {
    meter().enter(Meter::kDecode);
    decoder_.decode({reinterpret_cast<float*>(out.data()), out.size() / sizeof(float)});
  }

  LazyValue& input_;
  AudioDecoder decoder_;
};

}  // namespace

OwnedValue make_value(const DecodeAudio& /*step*/, LazyValue& input, Workshop workshop) {
  return std::make_unique<AudioValue>(input, workshop);
}

}  // namespace stoker
