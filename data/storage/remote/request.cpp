#include "data/storage/remote/request.hpp"

#include <algorithm>

#include "base/system/faults.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "data/storage/remote/http_call.hpp"
#include "data/storage/remote/listing_memory.hpp"
#include "data/storage/remote/network_wait.hpp"
#include "data/storage/remote/url_secrets.hpp"
#include "data/storage/remote/url_service.hpp"
#include "data/storage/remote/wire_text.hpp"
#include "data/storage/storage_guard.hpp"

namespace stoker {
namespace {

/// A server that ignores ranges sends the whole object each time, which will do for a small one.
constexpr std::size_t kMostWithoutRanges = std::size_t{16} << 20;
constexpr std::size_t kLongestListing = std::size_t{256} << 20;

/// Either clock may be wrong, so this takes the earlier of the date and of what the age suggests.
std::int64_t written_in(const HttpResponse& response, double seconds) {
  const auto modified = static_cast<double>(response.time_in("last-modified"));
  const auto sent = static_cast<double>(response.time_in("date"));
  if (modified <= 0 || sent <= 0) return 0;
  const double cached = parse_number<std::uint32_t>(response.header("age")).value_or(0);
  const double asked = (static_cast<double>(nanoseconds_since_1970()) * 1e-9) - seconds;
  // Both dates are rounded down to seconds.
  const double age = std::max(sent - modified, 0.0) + cached + 1;
  return static_cast<std::int64_t>(std::max(std::min(modified, asked - age), 0.0) * 1e9);
}

/// The part of the object that the body holds, and the object's size.
ContentRange extent_of(const Request& request, const HttpResponse& response) {
  if (response.status == 416) {
    if (request.offset > 0) refuse_changed();
    return {};
  }
  if (response.status == 206) {
    const auto range = parse_content_range(response.header("content-range"));
    if (range && range->first == request.offset &&
        range->last - range->first + 1 == response.body.size() &&
        response.body.size() == std::min(request.size, range->total - range->first)) {
      return *range;
    }
    throw IoFault("the server sent other bytes than were asked for");
  }
  if (response.header("content-length").empty() && response.header("transfer-encoding").empty()) {
    throw LastingFault(
        "the server does not say how long it is, so a part could pass for the whole");
  }
  return {.total = response.body.size()};
}

/// The word that S3 and GCS give for an error. The rest of their answer may quote secrets.
std::string error_code_in(const HttpResponse& response) {
  const std::string code = xml_text(response.body, "Code");
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  return code.size() <= 40 && std::ranges::all_of(code, is_letter) ? code : "";
}

}  // namespace

Request::Request(const std::string& path)
    : url(with_url_secrets(normal_path(path))),
      timeout(NetworkWait::rules().timeout),
      is_in_listing(NetworkWait::rules().listing != nullptr) {
  require_url_in_roots(url);
  if (is_in_listing) {
    note_url_in_listing();
    NetworkWait::rules().listing->note_request();
  }
  const UrlParts parts(url);
  if (parts.host.empty()) throw LastingFault("the URL names no host or bucket");
  if (!parts.is_http() && !parts.user.empty()) {
    throw LastingFault("a bucket's URL takes no keys (set them in the environment)");
  }
  service = service_for(url);
}

std::size_t Request::most_bytes() const {
  return size == 0 ? kLongestListing : std::max<std::size_t>(size, kMostWithoutRanges);
}

bool is_answer(const Request& request, int status) {
  return status == 200 || (request.size > 0 && (status == 206 || status == 416));
}

Reply reply_in(const Request& request, HttpResponse response, double seconds) {
  if (response.is_too_long) {
    throw LastingFault(fmt::format("{} more than {}",
                                   request.size == 0
                                       ? "its listing has"
                                       : "the server does not send ranges, and the object has",
                                   format_bytes(request.most_bytes())));
  }
  if (request.size == 0) return {.body = std::move(response.body)};

  const ContentRange extent = extent_of(request, response);
  std::string_view version = response.header("etag");
  if (version.empty()) version = response.header("last-modified");
  if (version.empty() && extent.total > 0) {
    throw LastingFault(
        "the server sends neither ETag nor Last-Modified, so a change would go unnoticed (download "
        "the data)");
  }
  Reply reply{.version = {object_stamp(extent.total, version, UrlParts(request.url).query),
                          written_in(response, seconds)}};
  if (request.listed && reply.version.stamp != *request.listed) {
    throw LastingFault(
        "the object has changed since the loader was made: it has another ETag (make a new loader "
        "to read it)");
  }
  if (response.status == 206) reply.body = std::move(response.body);
  if (response.status == 200) {
    reply.body = response.body.substr(std::min(request.offset, extent.total), request.size);
  }
  return reply;
}

void refuse_status(UrlService& service, const HttpResponse& response) {
  const int status = response.status;
  const std::string code = error_code_in(response);
  const std::string said = fmt::format("HTTP {}{}{}", status, code.empty() ? "" : " ", code);
  if (code == "NoSuchBucket") throw LastingFault(fmt::format("there is no such bucket ({})", said));
  if (status == 404 || status == 410) {
    throw MissingFile(fmt::format("there is no such object ({})", said), false);
  }
  if (code == "ExpiredToken" || code == "TokenRefreshRequired") {
    const std::string message =
        fmt::format("the credentials have expired ({}; {})", said, service.advice_on_denial());
    // Whatever keeps them fresh may be late.
    if (service.may_renew()) throw IoFault(message);
    throw LastingFault(message);
  }
  if (status == 401 || status == 403 || code == "InvalidToken") {
    throw AccessDenied(fmt::format("access is denied ({}; {})", said, service.advice_on_denial()));
  }
  if ((status >= 500 && status != 501) || status == 408 || status == 429 ||
      code == "RequestTimeout") {
    throw IoFault(fmt::format("the server keeps failing ({})", said));
  }
  throw LastingFault(fmt::format("the server refuses the request ({})", said));
}

}  // namespace stoker
