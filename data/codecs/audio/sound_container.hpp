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

/// Skips the ID3v2 tags that a file starts with, and the zeros that follow them. Some programs put
/// such a tag before other formats than MP3, too.
std::string_view after_id3_tags(std::string_view file);

/// Whether the bytes start with a frame's header.
bool is_mpeg_frame(std::string_view bytes);

/// Returns the file without the tags or padding after its last frame. Throws BadData if it is cut
/// short, or has more frames than its Xing header states, since the decoder would stop there.
std::string_view checked_mpeg_frames(std::string_view file);

}  // namespace stoker
