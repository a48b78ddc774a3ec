#pragma once

// libsndfile reads most truncated files as shorter sounds without an error, and reads only the
// first of several streams. So each file is first checked against the sizes in its own headers.

#include <cstdint>
#include <optional>
#include <string_view>

namespace stoker {

struct SoundStream {
  /// The format's name, for messages. It must be a string literal.
  std::string_view format;

  /// What libsndfile is to read: the file without its tags and padding.
  std::string_view bytes;

  /// The frame count in the header, for formats where libsndfile does not check it.
  std::int64_t least_frames = 0;

  /// The offset in `bytes` of a 32-bit data size that the writer left at 0, meaning "unknown".
  std::optional<std::size_t> unwritten_size_at{};
};

/// Throws BadData if decoding would lose sound. A file of an unknown format is returned unchanged.
SoundStream checked_sound_stream(std::string_view file);

}  // namespace stoker
