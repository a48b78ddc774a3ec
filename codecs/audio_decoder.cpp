#include "codecs/audio_decoder.hpp"

#include <fmt/core.h>

#include <vector>

#include "codecs/container.hpp"
#include "codecs/content.hpp"
#include "codecs/sound_file.hpp"
#include "core/faults.hpp"

namespace stoker {
namespace {

/// Some programs put an MP3's tag before other audio.
Bytes without_id3_tag(Bytes file) {
  constexpr std::size_t kHeader = 10;
  if (file.size() < kHeader || !as_text(file).starts_with("ID3")) return file;
  std::size_t size = 0;
  for (const std::uint8_t byte : file.subspan(6, 4)) size = (size << 7U) | (byte & 0x7fU);
  return file.subspan(std::min(kHeader + size, file.size()));
}

bool is_wav(std::string_view file) {
  const std::string_view head = file.substr(0, 4);
  return (head == "RIFF" || head == "RIFX" || head == "RF64") && part_of(file, 8, 4) == "WAVE";
}

void check_wav(std::string_view file) {
  // Decoders of MP3 do not agree on its samples.
  constexpr std::uint64_t kMp3 = 0x55;
  const auto order = file.starts_with("RIFX") ? std::endian::big : std::endian::little;
  const auto format = find_riff_chunk(file, "fmt ");
  if (format && number_at(format->data(), 0, 2, order) == kMp3) {
    throw BadData("the WAV holds MP3 audio, which is not supported");
  }

  // libsndfile would take a WAV that is cut short for a shorter sound.
  const auto data = find_riff_chunk(file, "data");
  if (!data) {
    // libsndfile finds its way past some chunks of a wrong size.
    if (part_of(file, file.find("data")).size() >= 8) return;
    throw BadData("the WAV is cut short: it ends before its samples begin");
  }
  const auto long_sizes = find_riff_chunk(file, "ds64");
  const std::uint64_t size = long_sizes ? number_at(long_sizes->data(), 8, 8) : data->claimed_size;
  // A program that writes to a pipe cannot know the size, and claims about 2 or 4 GiB.
  const bool unknown = !long_sizes && size >= 0x7fff0000;
  if (!unknown && size > data->rest.size()) {
    throw BadData(fmt::format("the WAV is cut short: it has {} of {} bytes of samples",
                              data->rest.size(), size));
  }
}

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

}  // namespace

AudioDecoder::AudioDecoder() = default;
AudioDecoder::AudioDecoder(AudioDecoder&&) noexcept = default;
AudioDecoder& AudioDecoder::operator=(AudioDecoder&&) noexcept = default;
AudioDecoder::~AudioDecoder() = default;

AudioInfo AudioDecoder::open(Bytes file, const Limits& limits) {
  sound_.reset();
  const Bytes audio = without_id3_tag(file);
  const bool wav = is_wav(as_text(audio));
  if (!wav && !as_text(audio).starts_with("fLaC")) refuse_content(as_text(file), "WAV and FLAC");
  if (wav) check_wav(as_text(audio));
  const std::string_view format = wav ? "WAV" : "FLAC";
  sound_ = open_sound_file(audio, format);
  info_ = sound_->info();

  const std::int64_t most = limits.sample_bytes / std::int64_t{sizeof(float)} / info_.channels;
  if (info_.frames == SoundFile::kUnknownFrames) {
    info_.frames = count_frames(*sound_, most);
    sound_ = open_sound_file(audio, format);
  }
  if (info_.frames < 0 || info_.frames > most) {
    throw BadData(
        fmt::format("the {} has {} frames of {} channels, more than fit limits.sample_bytes ({})",
                    format, info_.frames, info_.channels, limits.sample_bytes));
  }
  return info_;
}

void AudioDecoder::decode(std::span<float> out) {
  if (!sound_ || out.size() != info_.samples()) {
    throw std::logic_error("audio is decoded after open(), into the size that it gave");
  }
  const std::int64_t frames = sound_->read(out);
  if (frames != info_.frames) {
    throw BadData(
        fmt::format("the audio is cut short: it has {} of {} frames", frames, info_.frames));
  }
}

}  // namespace stoker
