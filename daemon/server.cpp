#include "daemon/server.hpp"

#include <algorithm>
#include <ranges>

#include "base/system/log.hpp"
#include "base/text/text.hpp"
#include "shm/channel.hpp"
#include "stoker/errors.hpp"

namespace stoker::daemon {
namespace {

constexpr double kTickPeriod = 0.5;

/// In seconds. A client that was only suspended loses nothing by being dropped: it reconnects.
constexpr double kMessageTimeout = 5;

/// Connections that have opened no pipeline. Past this, the oldest is dropped.
constexpr int kMostUnopened = 128;

constexpr std::size_t kMostUnsentBytes = std::size_t{64} << 20;
constexpr std::size_t kLongestText = 4096;

/// For a loop that may erase entries.
auto keys_of(const auto& map) {
  const auto keys = std::views::keys(map);
  return std::vector(keys.begin(), keys.end());
}

}  // namespace

Server::Server(EventLoop& loop, const Configuration& configuration)
    : loop_(loop),
      configuration_(configuration),
      reaper_(loop),
      review_(loop,
              [this] {
                for (const ServiceId id : keys_of(services_)) review(id);
              }),
      tick_(loop, [this] { tick(); }),
      socket_(configuration.socket, configuration.group) {
  acceptor_.emplace(loop, socket_.take_socket(),
                    [this](Descriptor socket) { accept(std::move(socket)); });
}

void Server::accept(Descriptor socket) {
  if (std::ssize(clients_) - open_clients() >= kMostUnopened) {
    const auto oldest =
        std::ranges::find_if(clients_, [](auto& entry) { return entry.second.service == 0; });
    drop(oldest->first, "too many connections have said nothing");
  }
  const ClientId id = next_client_++;
  Client& client = clients_[id];
  client.peer = peer_of(socket);
  const bool admitted = socket_.admits(socket);
  client.connection.emplace(loop_, std::move(socket), /*wants_descriptors=*/false,
                            [this, id] { read(id); });
  tick_.fire_within(kTickPeriod);
  if (admitted) return;
  refuse(id, {Reason::other,
              fmt::format(
                  "it serves only user {}{}, and you are user {}", ::geteuid(),
                  configuration_.group ? fmt::format(" and group {}", *configuration_.group) : "",
                  client.peer.uid)});
}

void Server::read(ClientId id) {
  Client& client = clients_.at(id);
  try {
    while (auto request = protocol::take_request(client.connection->input())) {
      handle(id, client, std::move(*request));
      if (client.service != 0) client.seconds_overdue = 0;
      if (client.connection->unsent_bytes() > kMostUnsentBytes) {
        throw protocol::Violation("the client does not read what it is sent");
      }
    }
  } catch (const Refused& refused) {
    refuse(id, refused.refusal);
    return;
  } catch (const std::exception& error) {  // A violation, or no memory for what it sent.
    client.connection->send(protocol::encode_reply(protocol::Refusal{.message = error.what()}));
    drop(id, error.what());
    return;
  }
  if (client.connection->ended()) {
    remove(id);
  } else if (client.service != 0) {
    services_.at(client.service)->pump();
  }
}

void Server::handle(ClientId id, Client& client, protocol::Request request) {
  const auto out_of_turn = [] { return protocol::Violation("a message came out of turn"); };
  if (client.greeted == std::holds_alternative<protocol::Hello>(request)) throw out_of_turn();
  std::visit(
      [&]<class Message>(Message& message) {
        if constexpr (std::is_same_v<Message, protocol::Hello>) {
          if (message.greeting != protocol::kGreeting)
            throw protocol::Violation("the greeting is wrong");
          if (message.version != protocol::kVersion) {
            throw Refused(Reason::other, fmt::format("it speaks version {} of the protocol, and "
                                                     "the client {} (use one release for both)",
                                                     protocol::kVersion, message.version));
          }
          client.greeted = true;
        } else if constexpr (std::is_same_v<Message, protocol::Open>) {
          if (client.service != 0) throw out_of_turn();
          open(id, std::move(message));
        } else if constexpr (std::is_same_v<Message, protocol::Ping>) {
          client.connection->send(protocol::encode_reply(protocol::Pong{}));
        } else if constexpr (std::is_same_v<Message, protocol::Status>) {
          client.connection->send(protocol::encode_reply(protocol::Report{status()}));
        } else {
          if (client.service == 0) throw out_of_turn();
          services_.at(client.service)->take(id, std::move(message));
        }
      },
      request);
}

void Server::open(ClientId id, protocol::Open request) {
  if (request.build != build_name()) {
    throw Refused(Reason::other,
                  fmt::format("it is of {}, and the client of \"{}\" (use one release for both)",
                              build_name(), printable(request.build.substr(0, 60))));
  }
  if (request.pipeline.empty()) throw protocol::Violation("the pipeline is empty");
  if (open_clients() >= configuration_.most_clients) {
    throw Refused(Reason::full, fmt::format("it already has the {} clients of its --max-clients "
                                            "(wait for one to end, or raise that)",
                                            configuration_.most_clients));
  }
  request.source = printable(request.source.substr(0, kLongestText));
  const auto found = std::ranges::find_if(services_, [&](const auto& entry) {
    const Service& service = *entry.second;
    return service.state() != Service::State::stale && service.state() != Service::State::failed &&
           service.request().pipeline == request.pipeline;
  });
  const ServiceId service = found != services_.end() ? found->first : start(std::move(request));
  const ucred& peer = clients_.at(id).peer;
  log::info(fmt::format("process {} of user {} opened pipeline {}", peer.pid, peer.uid, service));
  attach(id, service);
}

void Server::attach(ClientId id, ServiceId service) {
  Client& client = clients_.at(id);
  if (client.service != 0) services_.at(client.service)->remove(id);
  client.service = service;
  services_.at(service)->add(id, *client.connection);
}

void Server::refuse(ClientId id, const protocol::Refusal& refusal) {
  Client& client = clients_.at(id);
  ++refused_;
  log::warn(fmt::format("refused process {}: {}", client.peer.pid, refusal.message));
  client.connection->send(protocol::encode_reply(refusal));
  client.connection->flush();
  remove(id);
}

void Server::drop(ClientId id, std::string_view why) {
  Client& client = clients_.at(id);
  ++dropped_;
  log::warn(fmt::format("dropped process {}: {}", client.peer.pid, why));
  client.connection->flush();
  remove(id);
}

void Server::remove(ClientId id) {
  const Client& client = clients_.at(id);
  if (client.service != 0) {
    log::info(fmt::format("process {} left pipeline {}", client.peer.pid, client.service));
    services_.at(client.service)->remove(id);
    review_soon();
  }
  clients_.erase(id);
}

Server::ServiceId Server::start(protocol::Open request) {
  make_room(configuration_.pool.workers, configuration_.all_ring_bytes());
  PoolSettings pool = configuration_.pool;
  pool.reaper = &reaper_;
  const ServiceId id = next_service_++;
  log::info(fmt::format("starting pipeline {}, of the {}", id, request.source));
  try {
    services_.emplace(id, std::make_unique<Service>(loop_, std::move(pool), std::move(request),
                                                    next_client_, [this] { review_soon(); }));
  } catch (const std::exception& error) {
    throw Refused(Reason::other, error.what());
  }
  return id;
}

// Ends idle pipelines, the longest idle first, until this much more fits within the caps.
void Server::make_room(int more_workers, std::size_t more_bytes) {
  for (;;) {
    const bool few_workers = workers() + more_workers <= configuration_.most_workers;
    if (few_workers && memory_bytes() + more_bytes <= configuration_.most_memory) return;
    const auto idlest = std::ranges::max_element(
        services_, {}, [](const auto& entry) { return entry.second->idle_seconds(); });
    if (idlest != services_.end() && idlest->second->idle_seconds()) {
      end(idlest->first, "another needs its room");
      continue;
    }
    throw Refused(Reason::full,
                  !few_workers
                      ? fmt::format("another pipeline would make {} workers, over its "
                                    "--max-workers of {} (wait for one to end, or raise that)",
                                    workers() + more_workers, configuration_.most_workers)
                      : fmt::format("this pipeline would make {} of rings and indexes, over its "
                                    "--max-memory of {} (wait for one to end, or raise that)",
                                    format_bytes(memory_bytes() + more_bytes),
                                    format_bytes(configuration_.most_memory)));
  }
}

void Server::review_soon() { review_.fire_within(0); }

void Server::review(ServiceId id) {
  if (!services_.contains(id)) return;
  Service& service = *services_.at(id);
  const std::optional<double> idle = service.idle_seconds();
  if (service.state() == Service::State::failed) {
    try {
      std::rethrow_exception(service.fault());
    } catch (const PipelineError& error) {
      end(id, error.what(), Reason::pipeline);
    } catch (const std::exception& error) {
      end(id, error.what());
    }
  } else if (idle && (*idle >= configuration_.keep_warm || !service.can_keep_warm())) {
    end(id, "it has no client");
  } else if (service.state() == Service::State::listed) {
    on_listed(id);
  } else if (service.state() == Service::State::stale && !service.waiting().empty()) {
    on_stale(id);
  }
}

void Server::on_listed(ServiceId id) {
  Service& service = *services_.at(id);
  // If files were touched but the index came out the same, the new clients can join the old
  // service.
  for (const auto& [other, older] : services_) {
    if (older->state() != Service::State::stale ||
        older->request().pipeline != service.request().pipeline || !older->renew_from(service)) {
      continue;
    }
    for (const ClientId client : service.waiting()) attach(client, other);
    older->serve();
    end(id, fmt::format("its data is that of pipeline {}, which takes its clients", other));
    return;
  }
  try {
    make_room(0, 0);
  } catch (const Refused& refused) {
    if (services_.contains(id)) end(id, refused.refusal.message, refused.refusal.reason);
  }
  if (services_.contains(id)) service.serve();
}

// The waiting clients open their pipeline again, which finds or starts a newer service.
void Server::on_stale(ServiceId id) {
  Service& service = *services_.at(id);
  log::info(fmt::format("the data of pipeline {} may have changed, so it is listed again", id));
  const protocol::Open request = service.request();
  const std::vector<ClientId> waiting = service.waiting();
  for (const ClientId client : waiting) {
    service.remove(client);
    clients_.at(client).service = 0;
  }
  if (!service.has_admitted_clients()) end(id, "its index is out of date");
  for (const ClientId client : waiting) {
    try {
      open(client, request);
    } catch (const Refused& refused) {
      refuse(client, refused.refusal);
    }
  }
}

void Server::end(ServiceId id, std::string_view why, Reason reason) {
  for (const ClientId client : keys_of(clients_)) {
    if (clients_.at(client).service != id) continue;
    refuse(client, {reason, std::string(why.substr(0, kLongestText))});
  }
  log::info(fmt::format("ending pipeline {}: {}", id, why));
  ended_ += services_.at(id)->counters();
  services_.erase(id);
}

// Time is counted in ticks, so that clients do not time out while the daemon is suspended.
void Server::tick() {
  for (const ClientId id : keys_of(clients_)) {
    Client& client = clients_.at(id);
    const bool awaited = client.service == 0 || !client.connection->input().empty();
    client.seconds_overdue = awaited ? client.seconds_overdue + kTickPeriod : 0;
    if (client.seconds_overdue <= kMessageTimeout) continue;
    drop(id, fmt::format("it left a message unsent for {} s", kMessageTimeout));
  }
  review_soon();
  if (!clients_.empty() || !services_.empty()) tick_.fire_within(kTickPeriod);
}

int Server::open_clients() const {
  return static_cast<int>(
      std::ranges::count_if(clients_, [](const auto& entry) { return entry.second.service != 0; }));
}

int Server::workers() const {
  return static_cast<int>(services_.size()) * configuration_.pool.workers;
}

std::size_t Server::memory_bytes() const {
  std::size_t sum = 0;
  for (const auto& [id, service] : services_) sum += service->memory_bytes();
  return sum;
}

Counters Server::counters() const {
  Counters sum = ended_;
  for (const auto& [id, service] : services_) sum += service->counters();
  return sum;
}

}  // namespace stoker::daemon
