#pragma once

// libsndfile, reading from memory.

#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "data/codecs/audio/sound_container.hpp"

namespace stoker {

struct AudioInfo {
  std::int64_t frames = 0;
  int channels = 0;
  int sample_rate = 0;

  [[nodiscard]] std::size_t samples() const { return static_cast<std::size_t>(frames * channels); }
};

class SoundFile {
 public:
  /// `info().frames` for a FLAC that was written to a pipe, or an MP3 without a Xing header.
  static constexpr std::int64_t kUnknownFrames = std::numeric_limits<std::int64_t>::max();

  virtual ~SoundFile() = default;

  /// What the headers state. There is at least one channel.
  [[nodiscard]] virtual AudioInfo info() const = 0;

  /// Decodes the next frames and returns their number. It fills `out`, except at the end of the
  /// sound. Throws BadData.
  virtual std::int64_t read(std::span<float> out) = 0;
};

/// Returns null if libsndfile does not recognise the format. Throws BadData if the file cannot be
/// opened, or this build has no libsndfile.
std::unique_ptr<SoundFile> open_sound_file(const SoundStream& stream);

/// Adds those of WAV, FLAC, MP3, Ogg and AIFF that this build reads, as "WAV (libsndfile 1.2.0)".
void describe_sound_formats(std::vector<std::string>& descriptions);

}  // namespace stoker
