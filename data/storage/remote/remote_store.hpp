#pragma once

// The store for URLs, and what a cache around it needs beyond `Store`.

#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>

#include "data/storage/store.hpp"

namespace stoker {

/// A range of an object, as it came.
struct Downloaded {
  FileStamp stamp{};

  /// When the object was last written, by this machine's clock. 0 if the server does not say.
  std::int64_t written = 0;

  Bytes bytes{};  ///< Fewer than were asked for only where the object ends.
};

/// A range to fetch in the background. Downloads begin in the order in which they were queued, and
/// those that are neighbours in one object share a request. The functions are called on the
/// network's thread, and must neither throw nor wait for the network.
struct Download {
  std::string url;

  /// The version that the object must have. If there is none, any will do.
  std::optional<FileStamp> listed{};

  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  /// Called when the request is about to be sent. False drops the download, with no further call.
  std::function<bool()> begin{};

  /// Called once, with the bytes or else with the IoFault that remained after the retries.
  std::function<void(const Downloaded&, const std::exception_ptr&)> end{};
};

class RemoteStore : public Store {
 public:
  /// Queues it, and returns at once. Throws OutsideRoots.
  virtual void download(Download download) = 0;
};

/// S3, GCS and HTTP. Its files keep what they prefetch in a bounded amount of this process's memory,
/// and a read of anything else goes ahead of all downloads.
RemoteStore& remote_store();

/// What this process has done on the network since it started.
struct NetworkCounts {
  std::int64_t requests = 0;  ///< With retries and hedges.
  std::int64_t retries = 0;
  std::int64_t hedges = 0;
  std::int64_t bytes = 0;
};

NetworkCounts network_counts();

}  // namespace stoker
