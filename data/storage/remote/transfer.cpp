#include "data/storage/remote/transfer.hpp"

#include <algorithm>
#include <utility>

#include "base/system/faults.hpp"
#include "base/system/log.hpp"
#include "base/system/traffic.hpp"
#include "base/text/text.hpp"
#include "data/storage/remote/url_service.hpp"
#include "data/storage/remote/wire_text.hpp"
#include "data/storage/storage_guard.hpp"

namespace stoker {
namespace {

constexpr int kMostRedirects = 8;
constexpr int kMostCorrections = 4;
constexpr int kFewestTries = 3;

// In seconds. Whoever reads goes on trying for the option `timeout` after a transfer has given up.
constexpr double kLongestStall = 15;
constexpr double kMostPatience = 15;
constexpr double kPatienceWithStranger = 3;

bool is_redirect(int status) {
  return status == 301 || status == 302 || status == 303 || status == 307 || status == 308;
}

}  // namespace

Transfer::Transfer(Shared& shared, Request request, Finish finish)
    : shared_(shared),
      request_(std::move(request)),
      finish_(std::move(finish)),
      url_(request_.url),
      service_(request_.service) {}

void Transfer::advance() {
  if (is_finished()) return;
  if (calls_.empty() && watch_.seconds() >= next_call_) {
    was_hedged_ = false;
    guarded([this] { call(); });
  } else if (!calls_.empty() && !was_hedged_ && request_.size > 0 &&
             shared_.pacing.hedges(request_.size, calls_.front()->seconds())) {
    was_hedged_ = true;
    count_traffic(&Traffic::hedged_requests);
    guarded([this] { call(); });
  }
}

void Transfer::on_end(const CURL* handle, CURLcode result) {
  const auto ended = std::ranges::find_if(calls_, [&](const auto& one) { return one->is(handle); });
  if (ended == calls_.end()) return;
  const std::unique_ptr<HttpCall> one = std::move(*ended);
  calls_.erase(ended);
  if (one->response().status != 0) shared_.servers_that_answered.insert(server());
  guarded([&] {
    one->check(result);
    take_answer(*one);
  });
}

void Transfer::guarded(const std::function<void()>& step) {
  try {
    step();
  } catch (const LastingFault&) {
    finish({}, std::current_exception());
  } catch (const std::exception& fault) {
    if (calls_.empty()) retry_or_give_up(fault);
  }
}

HttpRequest Transfer::prepare() const {
  const auto lock = service_->lock();
  return service_->prepare(url_, request_.query);
}

void Transfer::call() {
  HttpRequest http = prepare();
  // So that a server's log can tell it from a second download.
  if (!calls_.empty()) http.headers.emplace_back("X-Stoker-Hedge: 1");
  if (request_.size > 0) {
    http.headers.push_back(
        fmt::format("Range: bytes={}-{}", request_.offset, request_.offset + request_.size - 1));
  }
  http.most_bytes = request_.most_bytes();
  http.stall_seconds = std::min(request_.timeout / 4, kLongestStall);
  auto one = std::make_unique<HttpCall>(std::move(http));
  one->start(shared_.multi, this);
  calls_.push_back(std::move(one));
}

bool Transfer::learns_from(HttpCall& refused) {
  const auto lock = service_->lock();
  return service_->learn(url_, refused.request(), refused.response());
}

void Transfer::take_answer(HttpCall& call) {
  HttpResponse& response = call.response();
  if (is_answer(request_, response.status)) {
    shared_.pacing.on_answer(response.body.size(), call.seconds_to_answer(), call.seconds());
    finish(reply_in(request_, std::move(response), call.seconds()), nullptr);
  } else if (corrections_ < kMostCorrections && learns_from(call)) {
    ++corrections_;
    calls_.clear();
  } else if (is_redirect(response.status) && !response.header("location").empty()) {
    follow(response.header("location"));
  } else {
    if (response.status == 503 || response.status == 429) {
      shared_.pacing.on_throttle(shared_.clock.seconds());
    }
    const auto lock = service_->lock();
    refuse_status(*service_, response);
  }
}

void Transfer::follow(std::string_view location) {
  const std::string from = prepare().url;
  std::string target = redirect_target(from, location);
  if (!is_url(target) || !UrlParts(target).is_http()) {
    throw LastingFault("the server redirects to something other than HTTP");
  }
  target = normal_path(target);
  const UrlParts here(from);
  const UrlParts there(target);
  if (request_.size > 0 && percent_decoded(there.path) == percent_decoded(here.path) + "/") {
    if (request_.listed) refuse_changed();
    finish({.is_folder = true}, nullptr);
    return;
  }
  if (++redirects_ > kMostRedirects) throw LastingFault("the server redirects too many times");
  if (here.scheme == "https" && there.scheme != "https") {
    throw LastingFault("the server redirects from https:// to http://, which cannot be verified");
  }
  require_url_in_roots(target);
  // No credentials go to another server.
  if (there.origin() == here.origin() && there.user.empty() && !here.user.empty()) {
    target.insert(here.scheme.size() + 3, fmt::format("{}@", here.user));
  }
  url_ = std::move(target);
  service_ = service_for(url_);
  calls_.clear();
}

std::string Transfer::server() const {
  return request_.service->endpoint() + UrlParts(request_.url).origin();
}

void Transfer::retry_or_give_up(const std::exception& fault) {
  const bool is_stranger =
      request_.is_in_listing && !shared_.servers_that_answered.contains(server());
  const double patience =
      std::min(request_.timeout / 2, is_stranger ? kPatienceWithStranger : kMostPatience);
  const bool is_known_silent = is_stranger && shared_.strangers_given_up.contains(server());
  if (++failures_ >= kFewestTries && (watch_.seconds() >= patience || is_known_silent)) {
    if (is_stranger) shared_.strangers_given_up.insert(server());
    finish({}, is_stranger ? std::make_exception_ptr(LastingFault(fault.what()))
                           : std::make_exception_ptr(IoFault(fault.what())));
    return;
  }
  log::debug(fmt::format("{}: {}; trying again", without_secrets(request_.url), fault.what()));
  count_traffic(&Traffic::retried_requests);
  const double chance = std::uniform_real_distribution<double>()(shared_.random);
  next_call_ = watch_.seconds() + Pacing::pause_after(failures_, chance);
  url_ = request_.url;
  service_ = request_.service;
  redirects_ = corrections_ = 0;
}

void Transfer::finish(Reply reply, const std::exception_ptr& fault) {
  calls_.clear();
  std::exchange(finish_, nullptr)(std::move(reply), fault);
}

}  // namespace stoker
