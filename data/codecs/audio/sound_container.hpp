#pragma once

// libsndfile takes most files that are cut short for shorter sounds, and reads only the first of
// several streams. So a file is first checked against what its own framing states.

#include <cstdint>
#include <optional>
#include <string_view>

namespace stoker {

struct SoundStream {
  /// A literal, for messages.
  std::string_view format;

  /// What libsndfile is to read: the file without its tags and padding.
  std::string_view bytes;

  /// The least length that the header promises, where libsndfile does not heed that.
  std::int64_t least_frames = 0;

  /// Where `bytes` has a size of 32 bits that its writer left at 0, and that means "unknown".
  std::optional<std::size_t> unwritten_size_at{};
};

/// Throws BadData if the framing shows that sound would be lost. A file of another format than
/// those that it knows is returned as it is.
SoundStream checked_sound_stream(std::string_view file);

}  // namespace stoker
