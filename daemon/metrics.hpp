#pragma once

#include <functional>
#include <memory>
#include <string>

#include "daemon/listen_socket.hpp"

namespace stoker::daemon {

/// Answers `GET /metrics` with `text()`, which must stay callable while the loop runs. `address` is
/// "HOST:PORT", where port 0 picks a free one. Throws Error.
std::unique_ptr<Acceptor> serve_metrics(EventLoop& loop, const std::string& address,
                                        std::function<std::string()> text);

}  // namespace stoker::daemon
