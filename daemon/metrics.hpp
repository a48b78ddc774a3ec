#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "base/system/clock.hpp"
#include "daemon/doorway.hpp"
#include "shm/protocol/connection.hpp"

namespace stoker::daemon {

/// Answers `GET /metrics` over HTTP, one request to a connection.
class MetricsEndpoint {
 public:
  /// `address` is "HOST:PORT", and port 0 is any that is free. Throws Error.
  MetricsEndpoint(EventLoop& loop, const std::string& address, std::function<std::string()> text);

 private:
  struct Visitor {
    std::optional<Connection> connection;
    Stopwatch age;
  };

  void accept(Descriptor socket);
  void read(std::uint64_t id);
  void tidy();

  EventLoop& loop_;
  std::function<std::string()> text_;
  std::map<std::uint64_t, Visitor> visitors_;
  std::uint64_t next_visitor_ = 0;
  Timer tidy_;
  Acceptor acceptor_;
};

}  // namespace stoker::daemon
