#pragma once

// What is asked of a server, and what its answer means.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/system/faults.hpp"
#include "data/storage/storage.hpp"

namespace stoker {

class UrlService;
struct HttpResponse;

/// A range of an object, or else a listing.
struct Request {
  /// Takes the rules of this thread's `NetworkWait`. Throws LastingFault if the URL is malformed or
  /// outside the daemon's roots.
  explicit Request(const std::string& path);

  /// The most that its answer may hold.
  [[nodiscard]] std::size_t most_bytes() const;

  std::string url;  ///< With its secrets.
  std::shared_ptr<UrlService> service;

  std::uint64_t offset = 0;
  std::uint64_t size = 0;  ///< 0 for a listing.

  /// The version that the object must have.
  std::optional<FileStamp> listed;

  std::string query;  ///< For the listing of a bucket.

  double timeout;
  bool is_in_listing;
};

/// One version of an object.
struct ObjectVersion {
  FileStamp stamp{};

  /// When it was written, in nanoseconds since 1970, or earlier. 0 if that is not known.
  std::int64_t written = 0;
};

struct Reply {
  /// A web server has said that the path is a folder's. Nothing else is set.
  bool is_folder = false;

  ObjectVersion version{};

  /// The range that was asked for, as far as the object reaches.
  std::string body{};
};

class AccessDenied : public LastingFault {
 public:
  using LastingFault::LastingFault;
};

/// Whether a status says that the server has done what was asked.
bool is_answer(const Request& request, int status);

/// Checks such an answer, which took `seconds`, against the request. Throws IoFault.
Reply reply_in(const Request& request, HttpResponse response, double seconds);

/// Throws the IoFault, MissingFile or other LastingFault that any other status stands for.
[[noreturn]] void refuse_status(UrlService& service, const HttpResponse& response);

}  // namespace stoker
