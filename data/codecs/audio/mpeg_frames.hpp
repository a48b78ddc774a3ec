#pragma once

// The framing of MPEG audio, layers I to III, and the ID3 tags around it.

#include <string_view>

namespace stoker {

/// Skips the ID3v2 tags that a file starts with, and the zeros that follow them. Some programs put
/// such a tag before other audio than MP3.
std::string_view after_id3_tags(std::string_view file);

/// Whether the bytes start with a frame's header.
bool is_mpeg_frame(std::string_view bytes);

/// The frames, without the tags or padding that follow the last. Throws BadData if they are cut
/// short, or are more than their Xing header states, since the decoder would stop at that count.
std::string_view checked_mpeg_frames(std::string_view file);

}  // namespace stoker
