// Beast is slow to compile, so no other file includes it.

#include "daemon/metrics.hpp"

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <deque>

#include "base/system/log.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker::daemon {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;
using boost::asio::ip::tcp;

constexpr std::size_t kMostConnections = 16;  // One more closes the oldest.
constexpr std::chrono::seconds kLongestConnection{5};
constexpr std::size_t kMostHeaderBytes = 8192;

/// A connection, which serves one request. Its pending read or write keeps it alive.
class Scrape : public std::enable_shared_from_this<Scrape> {
 public:
  explicit Scrape(tcp::socket socket) : stream_(std::move(socket)) {}

  void start(const std::function<std::string()>& text) {
    stream_.expires_after(kLongestConnection);
    http::async_read_header(
        stream_, buffer_, parser_,
        [self = shared_from_this(), text](beast::error_code error, std::size_t) {
          self->answer(error, text);
        });
  }

  void close() { stream_.close(); }

 private:
  void answer(beast::error_code error, const std::function<std::string()>& text) {
    const auto& request = parser_.get();
    if (error) {
      send(http::status::bad_request, "the request is malformed\n");
    } else if (request.method() != http::verb::get && request.method() != http::verb::head) {
      send(http::status::method_not_allowed, "use GET\n");
    } else if (request.target().substr(0, request.target().find('?')) != "/metrics") {
      send(http::status::not_found, "the metrics are at /metrics\n");
    } else {
      send(http::status::ok, text());
    }
  }

  void send(http::status status, std::string body) {
    response_.result(status);
    response_.set(http::field::content_type, "text/plain; version=0.0.4; charset=utf-8");
    response_.set(http::field::allow, "GET, HEAD");
    response_.keep_alive(false);
    response_.content_length(body.size());
    if (parser_.get().method() != http::verb::head) response_.body() = std::move(body);
    http::async_write(stream_, response_,
                      [self = shared_from_this()](beast::error_code, std::size_t) {});
  }

  beast::tcp_stream stream_;
  beast::flat_buffer buffer_{kMostHeaderBytes};
  http::request_parser<http::empty_body> parser_;
  http::response<http::string_body> response_;
};

tcp::acceptor listen_at(EventLoop& loop, const std::string& address) {
  const std::size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  const std::string port = colon == kNotFound ? "" : address.substr(colon + 1);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty() || !parse_number<std::uint16_t>(port)) {
    throw PipelineError(fmt::format(
        "--metrics: expected HOST:PORT, such as 127.0.0.1:9464, found \"{}\"", address));
  }
  beast::error_code unknown;
  const auto found = tcp::resolver(loop.context()).resolve(host, port, unknown);
  if (unknown) throw PipelineError(fmt::format("--metrics: {}: {}", host, unknown.message()));
  try {
    tcp::acceptor listening(loop.context(), found.begin()->endpoint());
    listening.non_blocking(true);
    log::info(fmt::format("metrics are at http://{}:{}/metrics", address.substr(0, colon),
                          listening.local_endpoint().port()));
    return listening;
  } catch (const beast::system_error& error) {
    throw Error(fmt::format("--metrics: cannot listen on {}: {}", address, error.code().message()));
  }
}

}  // namespace

std::unique_ptr<Acceptor> serve_metrics(EventLoop& loop, const std::string& address,
                                        std::function<std::string()> text) {
  tcp::acceptor listening = listen_at(loop, address);
  auto serve = [&loop, protocol = listening.local_endpoint().protocol(), text = std::move(text),
                open = std::deque<std::weak_ptr<Scrape>>()](Descriptor socket) mutable {
    std::erase_if(open, [](const auto& scrape) { return scrape.expired(); });
    if (open.size() == kMostConnections) {
      open.front().lock()->close();
      open.pop_front();
    }
    auto scrape = std::make_shared<Scrape>(tcp::socket(loop.context(), protocol, socket.release()));
    open.push_back(scrape);
    scrape->start(text);
  };
  return std::make_unique<Acceptor>(loop, Descriptor(listening.release()), std::move(serve));
}

}  // namespace stoker::daemon
