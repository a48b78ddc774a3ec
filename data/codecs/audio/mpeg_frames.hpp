#pragma once

// The framing of MPEG audio, layers I to III, and the ID3 tags around it.

#include <string_view>

namespace stoker {

/// Skips the ID3v2 tags that a file starts with, and the zeros that follow them. Some programs put
/// such a tag before other formats than MP3, too.
std::string_view after_id3_tags(std::string_view file);

/// Whether the bytes start with a frame's header.
bool is_mpeg_frame(std::string_view bytes);

/// Returns the file without the tags or padding after its last frame. Throws BadData if it is cut
/// short, or has more frames than its Xing header states, since the decoder would stop there.
std::string_view checked_mpeg_frames(std::string_view file);

}  // namespace stoker
