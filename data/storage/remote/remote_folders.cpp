#include "data/storage/remote/remote_folders.hpp"

#include <algorithm>
#include <tuple>

#include "base/math/random.hpp"
#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "data/storage/remote/listing_memory.hpp"
#include "data/storage/remote/network.hpp"
#include "data/storage/remote/network_wait.hpp"
#include "data/storage/remote/wire_text.hpp"

namespace stoker {
namespace {

constexpr std::size_t kKeysInPage = 1000;

std::string as_folder(const std::string& url) {
  const std::string normal = normal_path(url);
  return normal.ends_with('/') ? normal : normal + "/";
}

BucketPage bucket_page(const std::string& folder, const std::string& token, std::size_t keys) {
  const UrlParts url(folder);
  const std::string_view prefix = url.path.substr(1);
  Request request(folder);
  request.url = url.origin();
  if (!token.empty()) request.query = "continuation-token=" + percent_encoded(token) + "&";
  request.query += fmt::format("delimiter=%2F&encoding-type=url&list-type=2&max-keys={}&prefix={}",
                               keys, percent_encoded(prefix));
  return parse_bucket_page(await_reply(Network::of_process().send(std::move(request))).body,
                           prefix);
}

/// Returns nullopt if it takes more pages.
std::optional<Folder> list_bucket_folder(const std::string& url, std::size_t most_pages,
                                         const std::function<void()>& alive) {
  std::vector<ListedObject> objects;
  bool exists = UrlParts(url).path == "/";
  std::string token;
  do {
    if (most_pages-- == 0) return std::nullopt;
    alive();
    BucketPage page = bucket_page(url, token, kKeysInPage);
    if (!token.empty() && page.next_token == token)
      throw LastingFault("the server's listing never ends");
    token = std::move(page.next_token);
    exists = exists || page.has_marker || !page.objects.empty();
    std::ranges::move(page.objects, std::back_inserter(objects));
  } while (!token.empty());
  if (!exists) throw MissingFile("there is no such folder: no object's name begins with it", false);

  const auto key = [](const ListedObject& one) { return std::tie(one.entry.name, one.entry.kind); };
  std::ranges::sort(objects, {}, key);
  // A folder may be named both by its marker and as a prefix, or on two pages.
  objects.erase(std::ranges::unique(objects, {}, key).begin(), objects.end());
  Folder folder{identity_of_url(url), {}};
  for (auto& [entry, stamp] : objects) {
    folder.entries.push_back(std::move(entry));
    folder.stamps.push_back(stamp);
  }
  return folder;
}

Folder list_web_folder(const std::string& url) {
  Folder folder{identity_of_url(url),
                parse_web_index(await_reply(Network::of_process().send(Request(url))).body)};
  std::ranges::sort(folder.entries, {}, &FolderEntry::name);
  // Apache may link each name from its icon too.
  folder.entries.erase(std::ranges::unique(folder.entries, {}, &FolderEntry::name).begin(),
                       folder.entries.end());
  return folder;
}

}  // namespace

Folder list_remote_folder(const std::string& url, const std::function<void()>& alive) {
  const std::string path = as_folder(url);
  ListingMemory* const memory = NetworkWait::rules().listing.get();
  alive();
  if (const auto known = memory != nullptr ? memory->find(path) : nullptr) return *known;
  Folder folder = UrlParts(path).is_http()
                      ? list_web_folder(path)
                      : list_bucket_folder(path, SIZE_MAX, alive).value_or(Folder());
  if (memory != nullptr) memory->keep(path, std::make_shared<const Folder>(folder));
  return folder;
}

void remember_remote_folder(const std::string& url, std::size_t most_requests) try {
  const std::string path = as_folder(url);
  ListingMemory* const memory = NetworkWait::rules().listing.get();
  if (memory == nullptr) return;
  memory->note_request();
  if (UrlParts(path).is_http() || memory->find(path)) return;
  if (auto folder = list_bucket_folder(path, most_requests, [] {})) {
    memory->keep(path, std::make_shared<const Folder>(std::move(*folder)));
  }
} catch (const IoFault&) {  // NOLINT(bugprone-empty-catch): each object is then asked for
}

bool is_bucket_folder(const std::string& url) {
  const BucketPage page = bucket_page(as_folder(url), {}, 1);
  return page.has_marker || !page.objects.empty() || !page.next_token.empty();
}

std::optional<RememberedEntry> recall_remote_entry(const std::string& url) {
  const ListingMemory* const memory = NetworkWait::rules().listing.get();
  const std::string path = normal_path(url);
  if (memory == nullptr || !UrlParts(path).query.empty()) return std::nullopt;
  const std::string_view name = std::string_view(path).substr(path.rfind('/') + 1);
  const auto folder = memory->find(std::string_view(path).substr(0, path.size() - name.size()));
  if (!folder) return std::nullopt;
  if (name.empty()) return RememberedEntry{FolderEntry::Kind::folder};
  const auto found =
      std::ranges::lower_bound(folder->entries, name, std::less<>(), &FolderEntry::name);
  if (found == folder->entries.end() || found->name != name) {
    // A web server's index leaves out hidden files, and a name has several spellings there.
    return UrlParts(path).is_http() ? std::nullopt : std::optional(RememberedEntry());
  }
  if (folder->stamps.empty() || found->kind != FolderEntry::Kind::file)
    return RememberedEntry{found->kind};
  return RememberedEntry{found->kind,
                         folder->stamps[static_cast<std::size_t>(found - folder->entries.begin())]};
}

FileIdentity identity_of_url(const std::string& url) {
  return {.device = UINT64_MAX, .inode = Hash().add(without_secrets(normal_path(url))).value()};
}

}  // namespace stoker
