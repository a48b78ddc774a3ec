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
  /// The length of a FLAC that was written to a pipe, or of an MP3 without a Xing header.
  static constexpr std::int64_t kUnknownFrames = std::numeric_limits<std::int64_t>::max();

  virtual ~SoundFile() = default;

  /// As the headers have it. There is at least one channel.
  [[nodiscard]] virtual AudioInfo info() const = 0;

  /// Decodes the next frames, and returns how many: fewer than fit only at the end. Throws BadData.
  virtual std::int64_t read(std::span<float> out) = 0;
};

/// Null if libsndfile knows no such format. Throws BadData, as it does in a build without
/// libsndfile.
std::unique_ptr<SoundFile> open_sound_file(const SoundStream& stream);

/// Those of the most used formats that this libsndfile was built with.
std::vector<std::string_view> common_sound_formats();

/// As "libsndfile 1.2.0", or nothing in a build without it.
std::string sound_library();

}  // namespace stoker
