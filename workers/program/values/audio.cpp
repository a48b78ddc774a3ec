#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/system/faults.hpp"
#include "data/codecs/audio/audio_decoder.hpp"
#include "data/codecs/audio/sound_resampler.hpp"
#include "workers/program/values/lazy_value.hpp"

namespace stoker {
namespace {

std::span<float> as_floats(MutableBytes bytes) {
  return {reinterpret_cast<float*>(bytes.data()), bytes.size() / sizeof(float)};
}

/// Leaves each frame's mean at the front of `samples`, and returns that part.
std::span<float> mix_to_mono(std::span<float> samples, std::size_t channels) {
  const std::size_t frames = samples.size() / channels;
  for (std::size_t frame = 0; frame < frames; ++frame) {
    float sum = 0;
    for (const float sample : samples.subspan(frame * channels, channels)) sum += sample;
    samples[frame] = sum / static_cast<float>(channels);
  }
  return samples.first(frames);
}

/// Fills `samples` from the one channel at its front.
void repeat_mono(std::span<float> samples, std::size_t channels) {
  for (std::size_t frame = samples.size() / channels; frame-- > 0;) {
    const float sample = samples[frame];
    std::ranges::fill(samples.subspan(frame * channels, channels), sample);
  }
}

class AudioValue final : public LazyValue {
 public:
  AudioValue(const AudioStep& step, LazyValue& input, WorkerContext context)
      : LazyValue(context), op_(step.op), required_(step.required), input_(input) {}

 private:
  void begin(Place /*place*/) override {
    const Bytes file = input_.bytes();
    meter().enter(Meter::kDecode);
    stored_ = decoder_.open(file, limits());
    wanted_ = {stored_.frames, op_.channels.value_or(stored_.channels),
               op_.sample_rate.value_or(stored_.sample_rate)};
    require_like_the_first_clips();
    require_convertible();
    if (resamples()) {
      wanted_.frames =
          SoundResampler::frames_after(stored_.frames, stored_.sample_rate, wanted_.sample_rate);
    }
    set_limited_type(
        {DType::float32, Shape::of({checked_extent(to_size(wanted_.frames)), wanted_.channels})});
  }

  [[nodiscard]] bool resamples() const { return wanted_.sample_rate != stored_.sample_rate; }

  void require_like_the_first_clips() const {
    const auto require = [](int found, int required, std::string_view unit, std::string_view key) {
      if (required == RequiredSound::kAny || found == required) return;
      const std::string others = required == RequiredSound::kUnknown
                                     ? "none of the source's first clips could be read to compare"
                                     : fmt::format("the source's first clips have {}", required);
      throw BadData(fmt::format(
          R"(the sound has {} {}, and {}; set decode_audio's "{}" to bring all clips to the same)",
          found, unit, others, key));
    };
    require(stored_.sample_rate, required_.sample_rate, "Hz", "sample_rate");
    require(stored_.channels, required_.channels, stored_.channels == 1 ? "channel" : "channels",
            "channels");
  }

  void require_convertible() const {
    if (stored_.channels != wanted_.channels && std::min(stored_.channels, wanted_.channels) > 1) {
      throw BadData(
          fmt::format("the sound has {} channels, and there is no one way to make {} of them; set "
                      "decode_audio's \"channels\" to 1 to average them",
                      stored_.channels, wanted_.channels));
    }
    if (resamples() && (stored_.sample_rate < 1 || stored_.sample_rate > kMostSampleRate)) {
      throw BadData(fmt::format("the sound's rate is {} Hz, and only 1 to {} Hz can be resampled",
                                stored_.sample_rate, kMostSampleRate));
    }
  }

  // Channels are mixed before resampling and repeated after it, which is the least work.
  void make(MutableBytes bytes) override {
    meter().enter(Meter::kDecode);
    const std::span<float> out = as_floats(bytes);
    if (!resamples() && wanted_.channels == stored_.channels) {
      decoder_.decode(out);
      return;
    }
    std::span<float> sound = as_floats(decoded_.take(stored_.samples() * sizeof(float)));
    decoder_.decode(sound);
    meter().enter(Meter::kTransform);
    if (wanted_.channels < stored_.channels) sound = mix_to_mono(sound, to_size(stored_.channels));
    const std::size_t channels = to_size(std::min(stored_.channels, wanted_.channels));
    if (resamples()) {
      resampler().run(sound, channels, out.first(to_size(wanted_.frames) * channels));
    } else {
      std::ranges::copy(sound, out.begin());
    }
    if (wanted_.channels > stored_.channels) repeat_mono(out, to_size(wanted_.channels));
  }

  const SoundResampler& resampler() {
    // Data of many odd rates must not keep a table for each.
    constexpr std::size_t kMostKeptBytes = std::size_t{32} << 20U;
    const int rate = stored_.sample_rate;
    if (!resamplers_.contains(rate)) {
      std::size_t kept = 0;
      for (const auto& entry : resamplers_) kept += entry.second.table_bytes();
      if (kept > kMostKeptBytes) resamplers_.clear();
    }
    return resamplers_.try_emplace(rate, rate, wanted_.sample_rate).first->second;
  }

  const DecodeAudio& op_;
  RequiredSound required_;
  LazyValue& input_;
  AudioDecoder decoder_;
  AudioInfo stored_;
  AudioInfo wanted_;
  Buffer decoded_;
  std::map<int, SoundResampler> resamplers_;  ///< By the rate that they take.
};

}  // namespace

OwnedValue make_value(const AudioStep& step, LazyValue& input, WorkerContext context) {
  return std::make_unique<AudioValue>(step, input, context);
}

}  // namespace stoker
