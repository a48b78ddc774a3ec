#include "data/storage/remote/http_call.hpp"

#include <algorithm>
#include <cmath>
#include <new>

#include "base/system/faults.hpp"
#include "base/system/traffic.hpp"
#include "base/text/characters.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "data/storage/remote/wire_text.hpp"

namespace stoker {
namespace {

constexpr long kStalledBytesASecond = 1024;
constexpr long kReceiveBuffer = 120 << 10;
constexpr std::size_t kMostHeaders = 256;

/// libcurl must take the same host from a URL as Stoker does, or a daemon's roots would not hold.
bool is_plain_host(std::string_view host) {
  return !host.empty() && percent_encoded(host, ":[]") == host;
}

}  // namespace

std::string_view HttpResponse::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

std::int64_t HttpResponse::time_in(std::string_view name) const {
  return libcurl().getdate(std::string(header(name)).c_str(), nullptr);
}

template <class T>
void HttpCall::set(CURLoption option, T value) {
  libcurl().easy_setopt(handle_.get(), option, value);
}

HttpCall::HttpCall(HttpRequest request)
    : request_(std::move(request)),
      headers_(nullptr, libcurl().slist_free_all),
      handle_(libcurl().easy_init(), libcurl().easy_cleanup) {
  if (!handle_) throw std::bad_alloc();
  set_address();
  set_authorities();
  for (const std::string& header : request_.headers) {
    curl_slist* const longer = libcurl().slist_append(headers_.get(), header.c_str());
    if (longer == nullptr) throw std::bad_alloc();
    if (!headers_) headers_.reset(longer);
  }
  set(CURLOPT_HTTPHEADER, headers_.get());
  if (!request_.form.empty()) set(CURLOPT_POSTFIELDS, request_.form.c_str());
  set(CURLOPT_USERAGENT, "stoker");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_ERRORBUFFER, error_.data());
  // HTTP/2 would put all requests on one connection, and stores limit the speed of each.
  set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  set(CURLOPT_DNS_SHUFFLE_ADDRESSES, 1L);
  set(CURLOPT_DNS_CACHE_TIMEOUT, 5L);
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  set(CURLOPT_BUFFERSIZE, kReceiveBuffer);
  const auto stall = static_cast<long>(std::ceil(request_.stall_seconds));
  set(CURLOPT_CONNECTTIMEOUT, stall);
  set(CURLOPT_LOW_SPEED_TIME, stall);
  set(CURLOPT_LOW_SPEED_LIMIT, kStalledBytesASecond);
  set(CURLOPT_HEADERFUNCTION, &on_header);
  set(CURLOPT_HEADERDATA, this);
  set(CURLOPT_WRITEFUNCTION, &on_body);
  set(CURLOPT_WRITEDATA, this);
}

HttpCall::~HttpCall() {
  if (multi_ != nullptr) libcurl().multi_remove_handle(multi_, handle_.get());
}

void HttpCall::set_address() {
  const UrlParts url(request_.url);
  if (!is_url(request_.url) || !url.is_http() || !is_plain_host(url.host)) {
    throw LastingFault("the server's address is not http:// or https:// and a host");
  }
  const std::string address =
      fmt::format("{}{}{}{}", url.origin(), url.path, url.query.empty() ? "" : "?", url.query);
  set(CURLOPT_URL, address.c_str());
  set(CURLOPT_PATH_AS_IS, 1L);
  if (url.user.empty()) {
    if (request_.reads_netrc) set(CURLOPT_NETRC, static_cast<long>(CURL_NETRC_OPTIONAL));
    return;
  }
  const std::string_view name = url.user.substr(0, url.user.find(':'));
  set(CURLOPT_USERNAME, percent_decoded(name).c_str());
  set(CURLOPT_PASSWORD,
      percent_decoded(url.user.substr(std::min(name.size() + 1, url.user.size()))).c_str());
}

// With a folder of authorities as well as a file, libcurl would parse the file for each connection.
void HttpCall::set_authorities() {
  const char* file = request_.authorities.c_str();
#if CURL_AT_LEAST_VERSION(7, 84, 0)
  if (*file == 0) libcurl().easy_getinfo(handle_.get(), CURLINFO_CAINFO, &file);
#endif
  if (file == nullptr || *file == 0) return;
  set(CURLOPT_CAINFO, file);
  set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
}

void HttpCall::start(CURLM* multi, void* owner) {
  set(CURLOPT_PRIVATE, owner);
  if (libcurl().multi_add_handle(multi, handle_.get()) != CURLM_OK) throw std::bad_alloc();
  multi_ = multi;
  count_traffic(&Traffic::requests);
}

void HttpCall::perform() { check(libcurl().easy_perform(handle_.get())); }

// libcurl's own message may quote the URL, so it is passed on only for TLS.
void HttpCall::check(CURLcode result) const {
  if (result == CURLE_OK || response_.is_too_long) return;
  const std::string origin = UrlParts(request_.url).origin();
  if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE) {
    throw LastingFault(fmt::format(
        "the certificate of {} cannot be verified: {} (to trust an authority of your own, name its "
        "file in SSL_CERT_FILE)",
        origin, printable(error_.data())));
  }
  const std::string_view reason = result == CURLE_OPERATION_TIMEDOUT ? "it has stalled"
                                  : result == CURLE_PARTIAL_FILE ? "its answer was cut short"
                                                                 : libcurl().easy_strerror(result);
  const std::string message = fmt::format("the request to {} failed: {}", origin, reason);
  if (result == CURLE_URL_MALFORMAT) throw LastingFault(message);
  throw IoFault(message);
}

std::size_t HttpCall::on_header(char* data, std::size_t /*one*/, std::size_t size, void* self) try {
  HttpCall& call = *static_cast<HttpCall*>(self);
  HttpResponse& response = call.response_;
  const std::string_view line(data, size);
  if (line.starts_with("HTTP/")) {
    response = {};
    response.status = parse_number<int>(line.substr(line.find(' ') + 1, 3)).value_or(0);
    call.seconds_to_answer_ = call.seconds();
  } else if (const std::size_t colon = line.find(':'); colon != kNotFound) {
    if (response.headers.size() == kMostHeaders) return 0;
    response.headers[lower_case(line.substr(0, colon))] = trimmed(line.substr(colon + 1));
  }
  return size;
} catch (const std::bad_alloc&) {
  return 0;
}

std::size_t HttpCall::on_body(char* data, std::size_t /*one*/, std::size_t size, void* self) try {
  HttpCall& call = *static_cast<HttpCall*>(self);
  HttpResponse& response = call.response_;
  count_traffic(&Traffic::downloaded_bytes, size);
  std::size_t needed = response.body.size() + size;
  if (response.body.empty()) {
    needed =
        std::max(needed, parse_number<std::size_t>(response.header("content-length")).value_or(0));
  }
  response.is_too_long = needed > call.request_.most_bytes;
  if (response.is_too_long) return 0;
  if (response.body.empty()) response.body.reserve(needed);
  response.body.append(data, size);
  return size;
} catch (const std::bad_alloc&) {
  return 0;
}

}  // namespace stoker
