#include "data/storage/remote/remote_store.hpp"

#include <algorithm>
#include <deque>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "base/text/text.hpp"
#include "data/storage/remote/listing_memory.hpp"
#include "data/storage/remote/network.hpp"
#include "data/storage/remote/network_wait.hpp"
#include "data/storage/remote/remote_folders.hpp"

namespace stoker {
namespace {

/// How many requests of one long read are in flight together.
constexpr std::size_t kRequestsOfRead = 8;

/// Returns nullopt if a web server says that it is a folder.
std::optional<ObjectVersion> ask_for_version(const std::string& url) {
  ListingMemory* const memory = NetworkWait::rules().listing.get();
  if (const auto known = memory != nullptr ? memory->find_version(url) : std::nullopt) return known;
  const Reply reply = await_reply(Network::of_process().send(version_request(url)));
  if (reply.is_folder) return std::nullopt;
  if (memory != nullptr) memory->keep(url, reply.version);
  return reply.version;
}

bool is_listed_as_folder(const std::string& url) try {
  return is_bucket_folder(url);
} catch (const LastingFault&) {
  return false;  // Objects may be readable where listing is forbidden.
}

}  // namespace

RemoteFile::RemoteFile(const std::string& url, const ObjectVersion& version, HeldRanges& held)
    : StoredFile(without_secrets(url)), request_(url), written_(version.written), held_(held) {
  request_.listed = version.stamp;
  set_stamp(version.stamp, identity_of_url(url));
}

void RemoteFile::read(std::uint64_t offset, MutableBytes out) const {
  if (offset > size() || out.size() > size() - offset) {
    throw LastingFault(
        fmt::format("cannot read the object: it ends before byte {}", offset + out.size()));
  }
  for (std::size_t count = 1; count > 0 && !out.empty(); offset += count) {
    count = held_.read(request_, offset, out);
    out = out.subspan(count);
  }
  std::deque<std::future<Reply>> replies;
  const auto take_first = [&] {
    const Reply reply = await_reply(std::move(replies.front()));
    replies.pop_front();
    copy_bytes(bytes_of(reply.body), out.data());
    out = out.subspan(reply.body.size());
  };
  for_each_request(request_, offset, out.size(), [&](Request request) {
    if (replies.size() == kRequestsOfRead) take_first();
    replies.push_back(Network::of_process().send(std::move(request)));
  });
  while (!replies.empty()) take_first();
}

void RemoteFile::prefetch(std::uint64_t offset, std::uint64_t size) const {
  if (NetworkWait::rules().is_forecast) return;
  for_each_request(request_, offset, size,
                   [&](const Request& request) { held_.prefetch(request); });
}

void for_each_request(const Request& object, std::uint64_t offset, std::uint64_t size,
                      const std::function<void(Request)>& each) {
  constexpr std::uint64_t kLongest = PrefetchQueue::kLongestRequest;
  const std::uint64_t total = object.listed.value_or(FileStamp()).size;
  const std::uint64_t end = offset + std::min(size, total - std::min(offset, total));
  while (offset < end) {
    Request request = object;
    request.offset = offset;
    request.size = std::min(end - offset, kLongest - (offset % kLongest));
    offset += request.size;
    each(std::move(request));
  }
}

Request version_request(const std::string& url) {
  Request request(url);
  request.size = 1;
  return request;
}

std::optional<FolderEntry::Kind> RemoteStore::kind_of(const std::string& path) {
  using Kind = FolderEntry::Kind;
  if (const auto known = recall_remote_entry(path)) return known->kind;
  const UrlParts url(path);
  try {
    if (url.path.empty() || url.path.ends_with('/')) {
      list(path, [] {});
      return Kind::folder;
    }
    return ask_for_version(path) ? Kind::file : Kind::folder;
  } catch (const MissingFile&) {
    if (!url.is_http() && is_listed_as_folder(path)) return Kind::folder;
    return std::nullopt;
  } catch (const AccessDenied&) {
    // A policy that allows "train/*" denies the name "train" itself.
    if (!url.is_http() && is_listed_as_folder(path)) return Kind::folder;
    throw;
  }
}

Folder RemoteStore::list(const std::string& path, const std::function<void()>& alive) {
  return list_remote_folder(path, alive);
}

std::string RemoteStore::real_path(const std::string& path) {
  return without_secrets(normal_path(path));
}

ObjectVersion RemoteStore::find_version(const std::string& url) {
  if (const auto known = recall_remote_entry(url); known && known->stamp) return {*known->stamp};
  if (const auto version = ask_for_version(url)) return *version;
  throw LastingFault("it is a folder, not a file");
}

FileVersion RemoteStore::version_of(const std::string& path) {
  return {.stamp = find_version(path).stamp, .identity = identity_of_url(path)};
}

std::shared_ptr<const StoredFile> RemoteStore::open(std::string path, const FileVersion* listed) {
  return open(path, listed != nullptr ? ObjectVersion{listed->stamp} : find_version(path));
}

std::shared_ptr<const RemoteFile> RemoteStore::open(const std::string& url,
                                                    const ObjectVersion& version) {
  return std::make_shared<const RemoteFile>(url, version, held_);
}

}  // namespace stoker
