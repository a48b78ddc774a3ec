#pragma once

// libsndfile, reading from memory.

#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "data/codecs/audio/audio_decoder.hpp"
#include "data/codecs/audio/sound_container.hpp"

namespace stoker {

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

/// Which of WAV, FLAC, MP3, Ogg and AIFF this libsndfile was built with.
std::vector<std::string_view> common_sound_formats();

/// As "libsndfile 1.2.0", or nothing in a build without it.
std::string sound_library();

}  // namespace stoker
