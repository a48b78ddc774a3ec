#pragma once

// Paths that are URLs. They are kept as the user wrote them, in strings and in std::filesystem
// paths, whose `/`, `parent_path` and `extension` suit them. Its `absolute` and `lexically_normal`
// do not.

#include <string>
#include <string_view>

namespace stoker {

/// Whether it starts with s3://, gs://, https:// or http://.
inline bool is_url(std::string_view path) {
  return !path.starts_with('/') && (path.starts_with("s3://") || path.starts_with("gs://") ||
                                    path.starts_with("https://") || path.starts_with("http://"));
}

/// Views of the parts of a URL. Only HTTP has a query: in a bucket, "?" is part of a name.
struct UrlParts {
  explicit UrlParts(std::string_view url);

  [[nodiscard]] bool is_http() const { return scheme.starts_with("http"); }

  /// As in "https://host:8443".
  [[nodiscard]] std::string origin() const;

  std::string_view scheme;
  std::string_view user;   ///< With the password, and without the "@".
  std::string_view host;   ///< With the port. For a bucket, its name.
  std::string_view path;   ///< Empty, or from its first slash.
  std::string_view query;  ///< Without the "?".
};

/// A URL without its user, password and query. Any other path is returned as it is.
std::string without_secrets(std::string_view path);

/// The same for every URL in a message or in JSON. A URL ends at a quote or at white space.
std::string without_secrets_in(std::string_view text);

/// An absolute path or a URL, with "." and ".." resolved by their names alone.
std::string normal_path(std::string_view path);

}  // namespace stoker
