#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/system/clock.hpp"
#include "data/storage/remote/libraries.hpp"

namespace stoker {

struct HttpRequest {
  /// With its escapes, and with any user and password.
  std::string url;
  std::vector<std::string> headers{};

  /// If not empty, it is posted.
  std::string form{};

  /// The file of authorities that TLS trusts. Empty for the system's.
  std::string authorities{};

  bool reads_netrc = false;

  /// Which renewal of its service's credentials it carries.
  std::uint64_t renewal = 0;

  std::size_t most_bytes = std::size_t{1} << 20;

  /// The call fails once next to nothing has come for this long.
  double stall_seconds = 15;
};

struct HttpResponse {
  /// Empty if there is none. The name must be in lower case.
  [[nodiscard]] std::string_view header(std::string_view name) const;

  /// The time in a header, in seconds since 1970, or -1.
  [[nodiscard]] std::int64_t time_in(std::string_view name) const;

  int status = 0;
  std::map<std::string, std::string, std::less<>> headers;
  std::string body;
  bool is_too_long = false;  ///< It was broken off at `most_bytes`.
};

/// One request and its answer: no retries, and no redirects.
class HttpCall {
 public:
  /// Throws LastingFault if the URL is malformed.
  explicit HttpCall(HttpRequest request);
  HttpCall(const HttpCall&) = delete;
  HttpCall& operator=(const HttpCall&) = delete;
  ~HttpCall();

  /// Begins it on a multi handle, which reports the end with `owner` as CURLINFO_PRIVATE.
  void start(CURLM* multi, void* owner);

  /// Or else, makes the call on this thread. Throws IoFault if no answer came.
  void perform();

  /// Throws the IoFault or LastingFault that libcurl's result stands for, if any.
  void check(CURLcode result) const;

  [[nodiscard]] bool is(const CURL* handle) const { return handle == handle_.get(); }
  [[nodiscard]] const HttpRequest& request() const { return request_; }
  [[nodiscard]] HttpResponse& response() { return response_; }

  [[nodiscard]] double seconds() const { return watch_.seconds(); }
  [[nodiscard]] double seconds_to_answer() const { return seconds_to_answer_; }

 private:
  static std::size_t on_header(char* data, std::size_t one, std::size_t size, void* self);
  static std::size_t on_body(char* data, std::size_t one, std::size_t size, void* self);

  template <class T>
  void set(CURLoption option, T value);
  void set_address();
  void set_authorities();

  HttpRequest request_;
  HttpResponse response_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_;
  std::unique_ptr<CURL, void (*)(CURL*)> handle_;
  CURLM* multi_ = nullptr;
  Stopwatch watch_;
  double seconds_to_answer_ = 0;
};

}  // namespace stoker
