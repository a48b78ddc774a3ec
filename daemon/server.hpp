#pragma once

#include <map>
#include <memory>
#include <optional>

#include "daemon/configuration.hpp"
#include "daemon/listen_socket.hpp"
#include "daemon/service.hpp"

namespace stoker::daemon {

/// Accepts clients, finds or starts a Service for the pipeline of each, and ends services that are
/// idle or have failed. A fault of one client or pipeline never affects another.
class Server {
 public:
  /// It is listening when this returns.
  Server(EventLoop& loop, const Configuration& configuration);

  // In status.cpp. The metrics name no path and no user, since anyone may ask for them.
  [[nodiscard]] std::string status() const;
  [[nodiscard]] std::string metrics() const;

 private:
  using ServiceId = std::uint64_t;
  using Reason = protocol::Refusal::Reason;

  struct Client {
    ucred peer{};
    std::optional<Connection> connection;
    bool greeted = false;
    ServiceId service = 0;       ///< 0 until it opens a pipeline.
    double seconds_overdue = 0;  ///< Spent waiting for its `Open`, or for the rest of a message.
  };

  /// Thrown out of the handling of a client's message, to end its connection.
  struct Refused : std::exception {
    Refused(Reason reason, std::string message) : refusal{reason, std::move(message)} {}
    protocol::Refusal refusal;
  };

  void accept(Descriptor socket);
  void read(ClientId id);
  void handle(ClientId id, Client& client, protocol::Request request);
  void open(ClientId id, protocol::Open request);
  void refuse(ClientId id, const protocol::Refusal& refusal);
  void drop(ClientId id, std::string_view why);
  void remove(ClientId id);

  ServiceId start(protocol::Open request);
  void make_room(int more_workers, std::size_t more_bytes);
  void attach(ClientId id, ServiceId service);
  void review_soon();
  void review(ServiceId id);  ///< Acts on the state that a service is in.
  void on_listed(ServiceId id);
  void on_stale(ServiceId id);
  void end(ServiceId id, std::string_view why, Reason reason = Reason::other);
  void tick();

  [[nodiscard]] int open_clients() const;
  [[nodiscard]] int workers() const;
  [[nodiscard]] std::size_t memory_bytes() const;
  [[nodiscard]] Counters counters() const;

  EventLoop& loop_;
  const Configuration& configuration_;
  Stopwatch uptime_;
  std::map<ClientId, Client> clients_;
  Reaper reaper_;  ///< Of the workers of all services.
  std::map<ServiceId, std::unique_ptr<Service>> services_;
  ClientId next_client_ = 1;
  ServiceId next_service_ = 1;
  Counters ended_;  ///< The sum over the services that have ended.
  std::int64_t refused_ = 0;
  std::int64_t dropped_ = 0;
  Timer review_;
  Timer tick_;
  std::optional<Acceptor> acceptor_;

  /// Last, so that its file is removed while the socket still answers. Until then no other daemon
  /// replaces the file.
  ListenSocket socket_;
};

}  // namespace stoker::daemon
