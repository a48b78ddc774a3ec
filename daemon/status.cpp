// Describes a Server, as JSON for `stoker status` and as metrics for Prometheus.

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "daemon/server.hpp"

namespace stoker::daemon {
namespace {

void add_counters(Json& object, const Counters& counters) {
  for (const CounterName& name : kCounterNames) {
    const double value = counters.*name.member;
    object[std::string(name.key)] =
        name.key.ends_with("_seconds") ? Json(value) : Json(static_cast<std::int64_t>(value));
  }
  object["shared_fraction"] =
      counters.samples_served > 0 ? counters.samples_shared / counters.samples_served : 0;
}

Json json_of(const Service& service, ClientId client, const ucred& peer) {
  static const ClientState kNotAdmitted;
  const ClientState* const admitted = service.state_of(client);
  const ClientState& state = admitted != nullptr ? *admitted : kNotAdmitted;
  const char* const activity = service.is_stalled(client) ? "stalled" : "loading";
  return {{"pid", peer.pid},
          {"uid", peer.uid},
          {"state", admitted != nullptr ? activity : "waiting"},
          {"epoch", state.place.epoch},
          {"position", state.place.position},
          {"samples_served", state.samples_served},
          {"samples_shared", state.samples_shared}};
}

}  // namespace

std::string Server::status() const {
  Json object = {{"version", STOKER_VERSION},
                 {"pid", ::getpid()},
                 {"uptime_seconds", uptime_.seconds()},
                 {"clients", open_clients()},
                 {"max_clients", configuration_.most_clients},
                 {"workers", workers()},
                 {"max_workers", configuration_.most_workers},
                 {"memory_bytes", memory_bytes()},
                 {"max_memory_bytes", configuration_.most_memory},
                 {"clients_refused", refused_},
                 {"clients_dropped", dropped_}};
  add_counters(object, counters());
  Json& pipelines = object["pipelines"] = Json::array();
  for (const auto& [id, service] : services_) {
    const Counters counters = service->counters();
    const char* const activity = service->idle_seconds() ? "warm" : "serving";
    Json pipeline = {{"id", id},
                     {"source", service->request().source},
                     {"state", counters.listings > 0 ? activity : "listing"},
                     {"samples", service->samples()},
                     {"workers", configuration_.pool.workers},
                     {"memory_bytes", service->memory_bytes()}};
    add_counters(pipeline, counters);
    Json& clients = pipeline["clients"] = Json::array();
    for (const auto& [number, client] : clients_) {
      if (client.service == id) clients.push_back(json_of(*service, number, client.peer));
    }
    pipelines.push_back(std::move(pipeline));
  }
  return dump_json(object, -1);
}

std::string Server::metrics() const {
  std::string text;
  const auto add = [&](std::string_view name, auto value, std::string_view help) {
    text += fmt::format("# HELP stokerd_{0} {1}\n# TYPE stokerd_{0} {2}\nstokerd_{0} {3}\n", name,
                        help, name.ends_with("_total") ? "counter" : "gauge", value);
  };
  const auto stalled = std::ranges::count_if(clients_, [this](const auto& entry) {
    return entry.second.service != 0 && services_.at(entry.second.service)->is_stalled(entry.first);
  });
  add("uptime_seconds", uptime_.seconds(), "Time since the daemon started.");
  add("pipelines", services_.size(), "Pipelines, with the warm ones.");
  add("clients", open_clients(), "Clients that have opened a pipeline.");
  add("stalled_clients", stalled, "Clients that are late in giving slots back.");
  add("max_clients", configuration_.most_clients, "The cap on clients.");
  add("workers", workers(), "Worker processes.");
  add("max_workers", configuration_.most_workers, "The cap on worker processes.");
  add("memory_bytes", memory_bytes(), "Shared memory in rings and indexes.");
  add("max_memory_bytes", configuration_.most_memory, "The cap on shared memory.");
  add("clients_refused_total", refused_,
      "Clients refused for a cap, their user, their version or a fault of their pipeline.");
  add("clients_dropped_total", dropped_,
      "Clients dropped for silence or for breaking the protocol.");
  const Counters totals = counters();
  for (const CounterName& name : kCounterNames) {
    add(fmt::format("{}_total", name.key), totals.*name.member, name.help);
  }
  return text;
}

}  // namespace stoker::daemon
