#pragma once

// The errors for a file that no codec can read.

#include <string_view>

namespace stoker {

/// Throws BadData that says what the file looks like. `reason` is a clause such as "only JPEG is
/// supported".
[[noreturn]] void refuse_content(std::string_view file, std::string_view reason);

/// Throws BadData that names the Debian package that this build lacked.
[[noreturn]] void refuse_without(std::string_view format, std::string_view package);

}  // namespace stoker
