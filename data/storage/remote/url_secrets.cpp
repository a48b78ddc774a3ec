#include "data/storage/remote/url_secrets.hpp"

#include <map>
#include <mutex>

#include "base/text/text.hpp"
#include "base/text/url.hpp"
#include "data/storage/remote/wire_text.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

struct UrlSecrets {
  std::string user;
  std::string query;
};

using SecretsByStart = std::map<std::string, UrlSecrets, std::less<>>;

struct SecretsAside {
  std::mutex mutex;
  SecretsByStart by_start;
};

SecretsAside& secrets_aside() {
  static auto* const aside = new SecretsAside;
  return *aside;
}

}  // namespace

void set_url_secrets_aside(std::span<std::filesystem::path* const> paths) {
  SecretsByStart named;
  SecretsByStart around;
  for (std::filesystem::path* const path : paths) {
    if (!is_url(path->native())) continue;
    const std::string normal = normal_path(path->native());
    const UrlParts url(normal);
    if (!url.is_http()) {
      if (url.user.empty() && url.host.find(':') == kNotFound) continue;
      throw PipelineError("source: a bucket's URL takes no keys (set them in the environment)");
    }
    const UrlSecrets secrets{std::string(url.user), std::string(url.query)};
    const std::string_view plain = url.path.substr(0, url.path.find_first_of("{*["));
    const std::string start = url.origin().append(plain.empty() ? "/" : plain);
    const std::string& earlier = named.try_emplace(start, secrets).first->second.query;
    if (query_without_signature(earlier) != query_without_signature(secrets.query)) {
      throw PipelineError(fmt::format(
          "source: two URLs that begin with {} differ in their queries, which are left out of the "
          "files' names as secrets (give the files paths of their own)",
          start));
    }
    around.try_emplace(start.substr(0, start.rfind('/') + 1), secrets);
    if (!secrets.user.empty()) around.try_emplace(url.origin() + "/", UrlSecrets{secrets.user, {}});
    *path = without_secrets(path->native());
  }
  named.merge(around);
  SecretsAside& aside = secrets_aside();
  const std::scoped_lock lock(aside.mutex);
  for (auto& [start, secrets] : named) aside.by_start.insert_or_assign(start, std::move(secrets));
}

std::string with_url_secrets(const std::string& url) {
  const UrlParts parts(url);
  if (!parts.is_http() || !parts.user.empty() || !parts.query.empty()) return url;
  SecretsAside& aside = secrets_aside();
  const std::scoped_lock lock(aside.mutex);
  const std::size_t shortest = parts.origin().size() + 1;
  for (std::string_view start = url; start.size() >= shortest; start.remove_suffix(1)) {
    const auto found = aside.by_start.find(start);
    if (found == aside.by_start.end()) continue;
    const auto& [user, query] = found->second;
    return fmt::format("{}://{}{}{}{}{}{}", parts.scheme, user, user.empty() ? "" : "@", parts.host,
                       parts.path, query.empty() ? "" : "?", query);
  }
  return url;
}

bool is_signed(const UrlParts& url) {
  return !url.user.empty() ||
         (!url.query.empty() && query_without_signature(url.query) != url.query);
}

std::string_view without_signature(std::string_view text, std::string& room) {
  if (!is_url(text) || !is_signed(UrlParts(text))) return text;
  const std::string query = query_without_signature(UrlParts(text).query);
  return room = without_secrets(text) + (query.empty() ? "" : "?") + query;
}

}  // namespace stoker
