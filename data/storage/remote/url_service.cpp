#include "data/storage/remote/url_service.hpp"

#include <fmt/chrono.h>

#include <mutex>

#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "data/storage/remote/credentials.hpp"
#include "data/storage/remote/http_call.hpp"
#include "data/storage/remote/wire_text.hpp"

namespace stoker {
namespace {

constexpr double kSecondsBetweenDenials = 30;

/// `url` without slashes at its end. Throws unless it is HTTP's, with no secret in it.
std::string checked_endpoint(std::string url, std::string_view setting) {
  while (url.ends_with('/')) url.pop_back();
  if (url.empty() || (is_url(url) && UrlParts(url).is_http() && without_secrets(url) == url))
    return url;
  throw LastingFault(fmt::format(
      "{} must start with https:// or http://, and have no password and no query", setting));
}

std::string with_query(std::string url, const std::string& query) {
  return query.empty() ? url : url.append("?").append(query);
}

class WebService final : public UrlService {
 public:
  explicit WebService(const NamedSettings& environment)
      : authorities_(authorities_in(environment)) {}

  [[nodiscard]] std::string endpoint() const override { return {}; }

  HttpRequest prepare(const std::string& url, const std::string& /*query*/) override {
    const UrlParts parts(url);
    const std::string address =
        fmt::format("{}://{}{}{}{}", parts.scheme, parts.user, parts.user.empty() ? "" : "@",
                    parts.host, percent_encoded(parts.path, "/%!$&'()*+,;=:@"));
    return {.url = with_query(address, percent_encoded(parts.query, "/%!$&'()*+,;=:@?[]")),
            .authorities = authorities_,
            .reads_netrc = true};
  }

  std::string advice_on_denial() override {
    return "check the password or the signature in the URL, or the host's entry in ~/.netrc";
  }

 private:
  std::string authorities_;
};

/// Google's XML API, which reads and lists as S3 does.
class GoogleService final : public UrlService {
 public:
  explicit GoogleService(const NamedSettings& environment)
      : endpoint_(environment.get({"STORAGE_EMULATOR_HOST"})),
        authorities_(authorities_in(environment)),
        credentials_([environment] { return find_google_credentials(environment); }) {
    if (endpoint_.empty()) endpoint_ = "https://storage.googleapis.com";
    if (endpoint_.find("://") == kNotFound) endpoint_.insert(0, "http://");
    endpoint_ = checked_endpoint(endpoint_, "STORAGE_EMULATOR_HOST");
  }

  [[nodiscard]] std::string endpoint() const override { return endpoint_; }

  HttpRequest prepare(const std::string& url, const std::string& query) override {
    const UrlParts parts(url);
    const std::string address = fmt::format("{}/{}{}", endpoint_, percent_encoded(parts.host),
                                            percent_encoded(parts.path, "/"));
    HttpRequest request{.url = with_query(address, query), .authorities = authorities_};
    // Otherwise an object that is stored with Content-Encoding: gzip comes inflated, and whole.
    if (query.empty()) request.headers.emplace_back("Accept-Encoding: gzip");
    if (const std::string& token = credentials_.current().token; !token.empty()) {
      request.headers.push_back("Authorization: Bearer " + token);
    }
    request.renewal = credentials_.renewal();
    return request;
  }

  bool learn(const std::string& /*url*/, const HttpRequest& request,
             const HttpResponse& response) override {
    return response.status == 401 && credentials_.replace(request.renewal);
  }

  bool may_renew() override {
    return credentials_.current().can_change && !credentials_.current().is_anonymous();
  }

  std::string advice_on_denial() override {
    const Credentials& sent = credentials_.current();
    if (!sent.is_anonymous()) return "the token is from " + sent.origin;
    return "no credentials were found: set GOOGLE_APPLICATION_CREDENTIALS or "
           "STOKER_GCS_TOKEN_COMMAND";
  }

 private:
  std::string endpoint_;
  std::string authorities_;
  RenewedCredentials credentials_;
};

/// Signs its requests itself, since libcurl's signatures differ between its versions.
class S3Service final : public UrlService {
 public:
  explicit S3Service(const NamedSettings& environment)
      : credentials_([environment] { return find_aws_credentials(environment); }) {
    const NamedSettings profile = aws_profile(environment);
    const auto setting = [&](std::initializer_list<std::string_view> variables,
                             std::string_view key) {
      const std::string value = environment.get(variables);
      return value.empty() ? profile.get({key}) : value;
    };
    endpoint_ = checked_endpoint(
        setting({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}, "endpoint_url"), "AWS_ENDPOINT_URL");
    region_ = setting({"AWS_REGION", "AWS_DEFAULT_REGION"}, "region");
    if (region_.empty()) region_ = "us-east-1";
    authorities_ = setting({"AWS_CA_BUNDLE"}, "ca_bundle");
    if (authorities_.empty()) authorities_ = authorities_in(environment);
    style_ = profile.get({"addressing_style"});
  }

  [[nodiscard]] std::string endpoint() const override { return endpoint_; }

  HttpRequest prepare(const std::string& url, const std::string& query) override {
    const UrlParts parts(url);
    HttpRequest request{.url = with_query(address_of(parts), query), .authorities = authorities_};
    const Credentials& credentials = credentials_.current();
    if (!credentials.is_anonymous()) sign(request, credentials, region_of(parts.host));
    request.renewal = credentials_.renewal();
    return request;
  }

  bool learn(const std::string& url, const HttpRequest& request,
             const HttpResponse& response) override {
    if (response.status >= 500 || response.status == 404) return false;
    const std::string_view bucket = UrlParts(url).host;
    std::string region(response.header("x-amz-bucket-region"));
    if (region.empty()) region = xml_text(response.body, "Region");
    if (!region.empty() && percent_encoded(region) == region && region.find('.') == kNotFound) {
      regions_.insert_or_assign(std::string(bucket), region);
      if (!was_made_for(request, region)) return true;
    }
    const std::string code = xml_text(response.body, "Code");
    if (code == "RequestTimeTooSkewed" && response.time_in("date") > 0) {
      clock_error_ = response.time_in("date") - std::time(nullptr);
      return true;
    }
    // Whoever may not list a bucket gets this code for every key that is missing.
    const double least_age = code == "AccessDenied" ? kSecondsBetweenDenials : 0;
    return response.status >= 400 && response.status <= 403 &&
           credentials_.replace(request.renewal, least_age);
  }

  bool may_renew() override { return credentials_.current().can_change; }

  std::string advice_on_denial() override {
    const Credentials& sent = credentials_.current();
    if (!sent.is_anonymous()) return "the keys are from " + sent.origin;
    return "no credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
           "AWS_PROFILE";
  }

 private:
  [[nodiscard]] const std::string& region_of(std::string_view bucket) const {
    const auto found = regions_.find(bucket);
    return found == regions_.end() ? region_ : found->second;
  }

  /// The region is in the signature, and in the name of Amazon's host.
  [[nodiscard]] bool was_made_for(const HttpRequest& request, const std::string& region) const {
    if (!request.headers.empty() && request.headers.front().starts_with("Authorization")) {
      return request.headers.front().find("/" + region + "/s3/") != kNotFound;
    }
    return !endpoint_.empty() || request.url.find("s3." + region + ".amazonaws") != kNotFound;
  }

  [[nodiscard]] std::string address_of(const UrlParts& url) const {
    const std::string& region = region_of(url.host);
    const std::string endpoint = endpoint_.empty()
                                     ? fmt::format("https://s3.{}.amazonaws.com{}", region,
                                                   region.starts_with("cn-") ? ".cn" : "")
                                     : endpoint_;
    const std::string bucket = percent_encoded(url.host);
    const std::string key = percent_encoded(url.path, "/");
    // Amazon's certificate does not cover a bucket with a dot in its name.
    const bool suits_host = endpoint_.empty() && bucket.find_first_of("._") == kNotFound;
    if (style_ == "path" || (style_ != "virtual" && !suits_host))
      return endpoint + "/" + bucket + key;
    const UrlParts server(endpoint);
    return fmt::format("{}://{}.{}{}{}", server.scheme, bucket, server.host, server.path,
                       key.empty() ? "/" : key);
  }

  /// AWS Signature Version 4.
  void sign(HttpRequest& request, const Credentials& credentials, const std::string& region) const {
    constexpr std::string_view kNoBody =
        "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    const UrlParts url(request.url);
    const std::string time =
        fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(std::time(nullptr) + clock_error_));
    std::vector<std::string> headers = {fmt::format("host:{}", url.host),
                                        fmt::format("x-amz-content-sha256:{}", kNoBody),
                                        "x-amz-date:" + time};
    if (!credentials.token.empty()) headers.push_back("x-amz-security-token:" + credentials.token);
    std::string lines;
    std::string names;
    for (const std::string& header : headers) {
      lines += header + "\n";
      names += (names.empty() ? "" : ";") + header.substr(0, header.find(':'));
    }
    const std::string canonical =
        fmt::format("GET\n{}\n{}\n{}\n{}\n{}", url.path, url.query, lines, names, kNoBody);
    const std::string day = time.substr(0, 8);
    const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, region);
    const std::string text =
        fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope, hex_of(sha256(canonical)));
    std::string signature = "AWS4" + credentials.secret;
    for (const std::string_view part :
         std::initializer_list<std::string_view>{day, region, "s3", "aws4_request", text}) {
      signature = hmac_sha256(signature, part);
    }
    request.headers = {fmt::format(
        "Authorization: AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
        credentials.key, scope, names, hex_of(signature))};
    request.headers.insert(request.headers.end(), headers.begin(), headers.end());
  }

  std::string endpoint_;  ///< Empty for Amazon's.
  std::string region_;
  std::string authorities_;
  std::string style_;
  RenewedCredentials credentials_;
  std::map<std::string, std::string, std::less<>> regions_;  ///< Of the buckets that have said.
  std::time_t clock_error_ = 0;
};

struct ServiceTable {
  std::mutex mutex;
  NamedSettings environment = network_environment();
  std::map<char, std::shared_ptr<UrlService>> by_initial;
};

ServiceTable& service_table() {
  static auto* const table = new ServiceTable;
  return *table;
}

}  // namespace

std::shared_ptr<UrlService> service_for(std::string_view url) {
  ServiceTable& table = service_table();
  const std::scoped_lock lock(table.mutex);
  std::shared_ptr<UrlService>& service = table.by_initial[url.front()];
  if (service) return service;
  if (url.starts_with("s3:")) return service = std::make_shared<S3Service>(table.environment);
  if (url.starts_with("gs:")) return service = std::make_shared<GoogleService>(table.environment);
  return service = std::make_shared<WebService>(table.environment);
}

void reread_network_settings() {
  ServiceTable& table = service_table();
  const std::scoped_lock lock(table.mutex);
  NamedSettings now = network_environment();
  if (now == table.environment) return;
  table.environment = std::move(now);
  table.by_initial.clear();
}

}  // namespace stoker
