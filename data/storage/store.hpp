#pragma once

// The seam between sources and the places where data lies. The functions of storage.hpp pass each
// call on to one of these, and say what it must do.

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "data/storage/storage.hpp"

namespace stoker {

/// Any thread may use a store, and it lives as long as the process.
class Store {
 public:
  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  virtual std::optional<FolderEntry::Kind> kind_of(const std::string& path) = 0;
  virtual Folder list(const std::string& path, const std::function<void()>& alive) = 0;
  virtual std::string real_path(const std::string& path) = 0;
  virtual FileVersion version_of(const std::string& path) = 0;

  /// `listed` is null to open whatever version is there.
  virtual std::shared_ptr<const StoredFile> open(std::string path, const FileVersion* listed) = 0;
  virtual void prefetch(const std::string& path) = 0;

  /// Whether what this process prefetches now is of use to the other workers too.
  [[nodiscard]] virtual bool shares_prefetches() const { return false; }

  /// What was prefetched as a forecast (see `NetworkWait`) is no longer wanted.
  virtual void drop_forecasts() {}
};

Store& local_store();

/// The store for every URL.
Store& url_store();

}  // namespace stoker
