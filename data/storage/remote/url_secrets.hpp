#pragma once

// A source's URLs lose their passwords and queries when it is opened, so that no key, message,
// index or cache can get them. They are kept here, and put back only into requests.

#include <filesystem>
#include <span>
#include <string>

#include "base/text/url.hpp"

namespace stoker {

/// Takes the secrets out of those paths that are URLs, and keeps them for all that begins as the
/// path does, up to any pattern, or else lies in its folder. Throws PipelineError if two paths
/// would then name the same thing, and did not before.
void set_url_secrets_aside(std::span<std::filesystem::path* const> paths);

/// Adds what was set aside for it, unless it has secrets of its own.
std::string with_url_secrets(const std::string& url);

/// Whether it has a password, or the signature of a presigned URL.
bool is_signed(const UrlParts& url);

/// What stays of a URL when it is signed again. Any other text is left as it is. The result may lie
/// in `room`.
std::string_view without_signature(std::string_view text, std::string& room);

}  // namespace stoker
