#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "data/storage/remote/http_call.hpp"
#include "data/storage/remote/pacing.hpp"
#include "data/storage/remote/request.hpp"

namespace stoker {

/// Sees one request through its redirects, retries and hedges. It lives on the network's thread.
class Transfer {
 public:
  /// What all transfers share.
  struct Shared {
    CURLM* multi = nullptr;
    Pacing pacing{};
    Stopwatch clock{};
    std::minstd_rand random{std::random_device()()};
    std::set<std::string> servers_that_answered{};
    std::set<std::string> strangers_given_up{};  ///< A listing asks several things before it ends.
  };

  /// Gets the reply, or else an IoFault. It must not throw.
  using Finish = std::function<void(Reply, const std::exception_ptr&)>;

  Transfer(Shared& shared, Request request, Finish finish);

  /// Starts a call if one is due.
  void advance();

  /// libcurl has ended this call. It may be one that was given up already.
  void on_end(const CURL* handle, CURLcode result);

  [[nodiscard]] bool is_finished() const { return !finish_; }

 private:
  void guarded(const std::function<void()>& step);
  [[nodiscard]] HttpRequest prepare() const;
  void call();
  bool learns_from(HttpCall& refused);
  void take_answer(HttpCall& call);
  void follow(std::string_view location);
  void retry_or_give_up(const std::exception& fault);
  void finish(Reply reply, const std::exception_ptr& fault);
  [[nodiscard]] std::string server() const;

  Shared& shared_;
  Request request_;
  Finish finish_;
  Stopwatch watch_;

  /// Where redirects have led. Every retry starts from the request's own URL again.
  std::string url_;
  std::shared_ptr<UrlService> service_;
  int redirects_ = 0;

  std::vector<std::unique_ptr<HttpCall>> calls_;  ///< One, or two when it is hedged.
  bool was_hedged_ = false;                       ///< Since the last time that there was no call.
  double next_call_ = 0;
  int failures_ = 0;
  int corrections_ = 0;
};

}  // namespace stoker
