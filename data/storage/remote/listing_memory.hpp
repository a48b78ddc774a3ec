#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "data/storage/remote/request.hpp"

namespace stoker {

/// The folders and versions that servers have told of during one listing of a source, so that
/// nothing is asked twice. Any thread may use it. A folder's URL ends with a slash.
class ListingMemory {
 public:
  void keep(const std::string& url, std::shared_ptr<const Folder> folder) {
    const std::scoped_lock lock(mutex_);
    if (entries_ + folder->entries.size() > kMostEntries) return;
    entries_ += folder->entries.size();
    folders_.emplace(url, std::move(folder));
  }

  /// Null if it is not known.
  [[nodiscard]] std::shared_ptr<const Folder> find(std::string_view url) const {
    const std::scoped_lock lock(mutex_);
    const auto found = folders_.find(url);
    return found == folders_.end() ? nullptr : found->second;
  }

  void keep(const std::string& url, const ObjectVersion& version) {
    const std::scoped_lock lock(mutex_);
    if (versions_.size() < kMostEntries) versions_.emplace(url, version);
  }

  [[nodiscard]] std::optional<ObjectVersion> find_version(const std::string& url) const {
    const std::scoped_lock lock(mutex_);
    const auto found = versions_.find(url);
    return found == versions_.end() ? std::nullopt : std::optional(found->second);
  }

  void note_request() { has_requests_ = true; }
  [[nodiscard]] bool has_requests() const { return has_requests_; }

 private:
  static constexpr std::size_t kMostEntries = std::size_t{1} << 20;

  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Folder>, std::less<>> folders_;
  std::size_t entries_ = 0;
  std::map<std::string, ObjectVersion> versions_;
  std::atomic<bool> has_requests_ = false;
};

}  // namespace stoker
