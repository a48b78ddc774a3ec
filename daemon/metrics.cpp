#include "daemon/metrics.hpp"

#include <netdb.h>

#include <array>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <cerrno>
#include <memory>

#include "base/system/log.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker::daemon {
namespace {

namespace http = boost::beast::http;

constexpr std::size_t kMostVisitors = 16;
constexpr double kLongestVisit = 5;
constexpr std::size_t kLongestRequest = 8192;

Descriptor listen_at(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  const std::string port = colon == kNotFound ? "" : address.substr(colon + 1);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty() || !parse_number<std::uint16_t>(port)) {
    throw PipelineError(fmt::format(
        "--metrics: expected HOST:PORT, such as 127.0.0.1:9464, found \"{}\"", address));
  }
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), port.c_str(), &hints, &found); error != 0) {
    throw PipelineError(fmt::format("--metrics: {}: {}", host, ::gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  Descriptor socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int yes = 1;
  std::array<char, NI_MAXSERV> taken{};
  if (!socket || ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
      ::bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0 ||
      ::getsockname(socket.get(), found->ai_addr, &found->ai_addrlen) != 0) {
    throw Error(fmt::format("--metrics: cannot listen on {}: {}", address, system_message(errno)));
  }
  ::getnameinfo(found->ai_addr, found->ai_addrlen, nullptr, 0, taken.data(), taken.size(),
                NI_NUMERICSERV);
  log::info(
      fmt::format("metrics are at http://{}:{}/metrics", address.substr(0, colon), taken.data()));
  return socket;
}

std::string response(std::string_view status, std::string_view body, bool with_body = true) {
  return fmt::format(
      "HTTP/1.1 {}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
      "Content-Length: {}\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n{}",
      status, body.size(), with_body ? body : "");
}

/// None until the request's header is all there.
std::optional<std::string> answer(std::string_view input,
                                  const std::function<std::string()>& text) {
  http::request_parser<http::empty_body> parser;
  boost::beast::error_code error = http::error::need_more;
  if (!input.empty()) parser.put(boost::asio::const_buffer(input.data(), input.size()), error);
  if (error == http::error::need_more && input.size() <= kLongestRequest) return std::nullopt;
  if (error) return response("400 Bad Request", "the request is malformed\n");
  const auto& request = parser.get();
  const bool with_body = request.method() != http::verb::head;
  if (with_body && request.method() != http::verb::get) {
    return response("405 Method Not Allowed", "use GET\n");
  }
  if (request.target().substr(0, request.target().find('?')) != "/metrics") {
    return response("404 Not Found", "the metrics are at /metrics\n", with_body);
  }
  return response("200 OK", text(), with_body);
}

}  // namespace

MetricsEndpoint::MetricsEndpoint(EventLoop& loop, const std::string& address,
                                 std::function<std::string()> text)
    : loop_(loop),
      text_(std::move(text)),
      tidy_(loop, [this] { tidy(); }),
      acceptor_(loop, listen_at(address),
                [this](Descriptor socket) { accept(std::move(socket)); }) {}

void MetricsEndpoint::accept(Descriptor socket) {
  if (visitors_.size() == kMostVisitors) visitors_.erase(visitors_.begin());
  const std::uint64_t id = next_visitor_++;
  visitors_[id].connection.emplace(loop_, std::move(socket), /*wants_descriptors=*/false,
                                   [this, id] { read(id); });
  tidy_.fire_within(kLongestVisit);
}

// An answer is a few kilobytes, which an empty socket takes at once.
void MetricsEndpoint::read(std::uint64_t id) {
  Connection& connection = *visitors_.at(id).connection;
  const std::optional<std::string> reply = answer(connection.input(), text_);
  if (reply) {
    connection.send(*reply);
    connection.flush();
  }
  if (reply || connection.ended()) visitors_.erase(id);
}

void MetricsEndpoint::tidy() {
  std::erase_if(visitors_,
                [](const auto& entry) { return entry.second.age.seconds() >= kLongestVisit; });
  if (!visitors_.empty()) tidy_.fire_within(1);
}

}  // namespace stoker::daemon
