#pragma once

// What differs between S3, GCS and plain HTTP: the address of an object, and how to prove who asks.

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

namespace stoker {

struct HttpRequest;
struct HttpResponse;

/// Only a network thread may call what is not const, and only while it holds `lock()`.
class UrlService {
 public:
  UrlService() = default;
  UrlService(const UrlService&) = delete;
  UrlService& operator=(const UrlService&) = delete;
  virtual ~UrlService() = default;

  [[nodiscard]] std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex_); }

  /// Tells apart buckets of one name on different servers. It holds no secret.
  [[nodiscard]] virtual std::string endpoint() const = 0;

  /// The GET for a URL. `query` is for a bucket's listing, sorted and escaped. Throws IoFault.
  virtual HttpRequest prepare(const std::string& url, const std::string& query) = 0;

  /// Learns from a refusal, such as a bucket's region or that the credentials have expired. Returns
  /// whether the request would now be prepared differently.
  virtual bool learn(const std::string& /*url*/, const HttpRequest& /*request*/,
                     const HttpResponse& /*response*/) {
    return false;
  }

  /// Whether waiting may bring other credentials.
  virtual bool may_renew() { return false; }

  /// Says what credentials were sent, or how to give some.
  virtual std::string advice_on_denial() = 0;

 private:
  std::mutex mutex_;
};

/// The service for a URL's scheme, as the environment was at the last `reread_network_settings`.
std::shared_ptr<UrlService> service_for(std::string_view url);

/// Without workers, one process serves loaders that were made with different variables.
void reread_network_settings();

}  // namespace stoker
