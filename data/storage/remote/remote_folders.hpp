#pragma once

// Lists the folders of buckets and web servers. In a bucket, a folder is what the names of some
// objects begin with, up to a slash.

#include <cstdint>
#include <optional>
#include <string>

#include "data/storage/storage.hpp"

namespace stoker {

/// Throws MissingFile if there is no such folder.
Folder list_remote_folder(const std::string& url, const std::function<void()>& alive);

/// Lists a bucket's folder for the `ListingMemory`, unless that is forbidden or takes more
/// requests.
void remember_remote_folder(const std::string& url, std::size_t most_requests);

bool is_bucket_folder(const std::string& url);

/// What the `ListingMemory` says about a path.
struct RememberedEntry {
  std::optional<FolderEntry::Kind> kind{};
  std::optional<FileStamp> stamp{};
};

/// Returns nullopt if it does not know.
std::optional<RememberedEntry> recall_remote_entry(const std::string& url);

FileIdentity identity_of_url(const std::string& url);

}  // namespace stoker
