#include "data/codecs/audio/audio_decoder.hpp"

#include <fmt/core.h>

#include <vector>

#include "base/system/faults.hpp"
#include "data/codecs/container.hpp"
#include "data/codecs/content.hpp"

namespace stoker {
namespace {

/// Counts by decoding, and stops once past `most`.
std::int64_t count_frames(SoundFile& sound, std::int64_t most) {
  constexpr std::int64_t kFrames = 4096;
  std::vector<float> scratch(AudioInfo{kFrames, sound.info().channels}.samples());
  std::int64_t frames = 0;
  for (std::int64_t got = kFrames; got == kFrames && frames <= most; frames += got) {
    got = sound.read(scratch);
  }
  return frames;
}

void require_frames(std::int64_t found, std::int64_t stated) {
  if (found >= stated) return;
  throw BadData(fmt::format("the audio is cut short: it has {} of {} frames", found, stated));
}

}  // namespace

AudioInfo AudioDecoder::open(Bytes file, const Limits& limits) {
  sound_.reset();
  SoundStream stream = checked_sound_stream(text_of(file));
  if (stream.unwritten_size_at) {
    mended_ = stream.bytes;
    stream.bytes = mended_.replace(*stream.unwritten_size_at, 4, 4, '\xff');
  }
  sound_ = open_sound_file(stream);
  if (!sound_) refuse_content(text_of(file), "libsndfile finds no sound in it");
  info_ = sound_->info();

  const std::int64_t most = limits.sample_bytes / std::int64_t{sizeof(float)} / info_.channels;
  if (info_.frames == SoundFile::kUnknownFrames) {
    info_.frames = count_frames(*sound_, most);
    sound_ = open_sound_file(stream);
  }
  if (info_.frames < 0 || info_.frames > most) {
    throw BadData(
        fmt::format("the {} has {} frames of {} channels, more than fit limits.sample_bytes ({})",
                    stream.format, info_.frames, info_.channels, limits.sample_bytes));
  }
  require_frames(info_.frames, stream.least_frames);
  return info_;
}

void AudioDecoder::decode(std::span<float> out) {
  if (!sound_ || out.size() != info_.samples()) {
    throw std::logic_error("audio is decoded after open(), into the size that it gave");
  }
  require_frames(sound_->read(out), info_.frames);
}

}  // namespace stoker
