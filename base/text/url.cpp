#include "base/text/url.hpp"

#include <algorithm>
#include <filesystem>

namespace stoker {
namespace {

/// The offset of the "@" after the user, in a URL without its scheme. A password should have its
/// "/" and "?" escaped. If it does not, what would be the port is no number.
std::size_t end_of_user(std::string_view url, bool has_query) {
  constexpr std::size_t kNone = std::string_view::npos;
  const std::string_view start = url.substr(0, url.find_first_of(has_query ? "/?" : "/"));
  if (const std::size_t at = start.rfind('@'); at != kNone) return at;
  const std::size_t colon = start.find(':');
  if (colon == kNone || start.starts_with('[')) return kNone;
  const std::string_view port = start.substr(colon + 1);
  return port.empty() || port.find_first_not_of("0123456789") != kNone ? url.find('@') : kNone;
}

}  // namespace

UrlParts::UrlParts(std::string_view url) : scheme(url.substr(0, url.find("://"))) {
  url.remove_prefix(std::min(scheme.size() + 3, url.size()));
  const std::string_view whole = url;
  // A password may also hold an unescaped "@", before its "/".
  for (std::size_t at = 0; (at = end_of_user(url, is_http())) != std::string_view::npos;) {
    url.remove_prefix(at + 1);
    user = whole.substr(0, whole.size() - url.size() - 1);
  }
  if (const std::size_t mark = url.find('?'); is_http() && mark != std::string_view::npos) {
    query = url.substr(mark + 1);
    url = url.substr(0, mark);
  }
  host = url.substr(0, url.find('/'));
  path = url.substr(host.size());
}

std::string UrlParts::origin() const { return std::string(scheme).append("://").append(host); }

std::string without_secrets(std::string_view path) {
  if (!is_url(path)) return std::string(path);
  const UrlParts url(path);
  return url.origin().append(url.path);
}

std::string without_secrets_in(std::string_view text) {
  std::string rest;
  for (std::size_t mark = 0; (mark = text.find("://")) != std::string_view::npos;) {
    rest += text.substr(0, mark + 3);
    text.remove_prefix(mark + 3);
    const std::string_view url = text.substr(0, text.find_first_of("\"' \t\n"));
    text.remove_prefix(url.size());
    const std::string any_scheme = std::string("http://").append(url);
    const UrlParts parts(any_scheme);
    rest.append(parts.host).append(parts.path);
  }
  return rest.append(text);
}

std::string normal_path(std::string_view path) {
  if (!is_url(path)) return std::filesystem::absolute(path).lexically_normal();
  const UrlParts url(path);
  std::string normal;
  for (std::string_view rest = url.path; !rest.empty();) {
    const std::string_view part = rest.substr(0, rest.find('/', 1));
    rest.remove_prefix(part.size());
    if (part == "/.." && !normal.empty()) normal.erase(normal.rfind('/'));
    if (part != "/." && part != "/..") {
      normal += part;
    } else if (rest.empty()) {
      normal += '/';
    }
  }
  const auto begin = static_cast<std::size_t>(url.path.data() - path.data());
  return std::string(path).replace(begin, url.path.size(), normal);
}

}  // namespace stoker
