#pragma once

#include <string_view>

namespace stoker {

/// An Ogg file up to the end of its last page. Throws BadData if a page is cut short or fails its
/// checksum, if no page ends the stream, or if another stream follows.
std::string_view checked_ogg_pages(std::string_view file);

}  // namespace stoker
