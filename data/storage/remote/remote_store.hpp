#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "data/storage/remote/held_ranges.hpp"
#include "data/storage/remote/request.hpp"
#include "data/storage/store.hpp"

namespace stoker {

/// Every read is a request, unless this process has prefetched the range into memory.
class RemoteFile final : public StoredFile {
 public:
  RemoteFile(const std::string& url, const ObjectVersion& version, HeldRanges& held);

  [[nodiscard]] std::int64_t written(std::int64_t /*since*/) const override { return written_; }
  void read(std::uint64_t offset, MutableBytes out) const override;
  void prefetch(std::uint64_t offset, std::uint64_t size) const override;

  /// The request for any of its ranges.
  [[nodiscard]] const Request& request() const { return request_; }

 private:
  Request request_;
  std::int64_t written_;
  HeldRanges& held_;
};

/// Calls `each` with the requests for a range of that object, none longer than the longest.
void for_each_request(const Request& object, std::uint64_t offset, std::uint64_t size,
                      const std::function<void(Request)>& each);

/// The request that finds an object's version. A presigned URL would not allow HEAD.
Request version_request(const std::string& url);

/// S3, GCS and HTTP, with nothing kept on disk.
class RemoteStore final : public Store {
 public:
  std::optional<FolderEntry::Kind> kind_of(const std::string& path) override;
  Folder list(const std::string& path, const std::function<void()>& alive) override;
  std::string real_path(const std::string& path) override;
  FileVersion version_of(const std::string& path) override;
  std::shared_ptr<const StoredFile> open(std::string path, const FileVersion* listed) override;

  /// It would have nowhere to keep the version.
  void prefetch(const std::string& /*path*/) override {}

  static ObjectVersion find_version(const std::string& url);
  std::shared_ptr<const RemoteFile> open(const std::string& url, const ObjectVersion& version);

 private:
  HeldRanges held_;
};

}  // namespace stoker
