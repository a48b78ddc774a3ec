#include "daemon/status.hpp"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/text/json.hpp"
#include "base/text/text.hpp"

namespace stoker::daemon {
namespace {

double shared_fraction(const Counters& counters) {
  return counters.samples_served > 0 ? counters.samples_shared / counters.samples_served : 0;
}

void add_counters(Json& object, const Counters& counters) {
  for (const CounterName& name : kCounterNames) {
    const double value = counters.*name.member;
    object[std::string(name.key)] =
        name.key.ends_with("_seconds") ? Json(value) : Json(static_cast<std::int64_t>(value));
  }
  object["shared_fraction"] = shared_fraction(counters);
}

Json json_of(const PipelineStatus& pipeline, int workers) {
  Json object = {{"id", pipeline.id},       {"source", pipeline.source},
                 {"state", pipeline.state}, {"samples", pipeline.samples},
                 {"workers", workers},      {"memory_bytes", pipeline.memory_bytes}};
  add_counters(object, pipeline.counters);
  Json& clients = object["clients"] = Json::array();
  for (const ClientStatus& client : pipeline.clients) {
    clients.push_back({{"pid", client.pid},
                       {"uid", client.uid},
                       {"state", client.state},
                       {"epoch", client.place.epoch},
                       {"position", client.place.position},
                       {"samples_served", client.samples_served},
                       {"samples_shared", client.samples_shared}});
  }
  return object;
}

}  // namespace

std::string as_json(const Status& status) {
  const Configuration& limits = status.configuration;
  Json object = {{"version", STOKER_VERSION},
                 {"pid", ::getpid()},
                 {"uptime_seconds", status.uptime_seconds},
                 {"clients", status.clients},
                 {"max_clients", limits.most_clients},
                 {"workers", status.workers},
                 {"max_workers", limits.most_workers},
                 {"memory_bytes", status.memory_bytes},
                 {"max_memory_bytes", limits.most_memory},
                 {"clients_refused", status.clients_refused},
                 {"clients_dropped", status.clients_dropped}};
  add_counters(object, status.counters);
  Json& pipelines = object["pipelines"] = Json::array();
  for (const PipelineStatus& pipeline : status.pipelines) {
    pipelines.push_back(json_of(pipeline, limits.pool.workers));
  }
  return dump_json(object, -1);
}

std::string as_metrics(const Status& status) {
  std::string text;
  const auto add = [&](std::string_view name, auto value, std::string_view help) {
    text += fmt::format("# HELP stokerd_{0} {1}\n# TYPE stokerd_{0} {2}\nstokerd_{0} {3}\n", name,
                        help, name.ends_with("_total") ? "counter" : "gauge", value);
  };
  std::size_t stalled = 0;
  for (const PipelineStatus& pipeline : status.pipelines) {
    stalled += to_size(std::ranges::count(pipeline.clients, "stalled", &ClientStatus::state));
  }
  const Configuration& limits = status.configuration;
  add("uptime_seconds", status.uptime_seconds, "Time since the daemon started.");
  add("pipelines", status.pipelines.size(), "Pipelines, with the warm ones.");
  add("clients", status.clients, "Clients that have opened a pipeline.");
  add("stalled_clients", stalled, "Clients that are late in giving slots back.");
  add("max_clients", limits.most_clients, "The cap on clients.");
  add("workers", status.workers, "Worker processes.");
  add("max_workers", limits.most_workers, "The cap on worker processes.");
  add("memory_bytes", status.memory_bytes, "Shared memory in rings and indexes.");
  add("max_memory_bytes", limits.most_memory, "The cap on shared memory.");
  add("clients_refused_total", status.clients_refused,
      "Clients refused for a cap, their user, their version or a fault of their pipeline.");
  add("clients_dropped_total", status.clients_dropped,
      "Clients dropped for silence or for breaking the protocol.");
  for (const CounterName& name : kCounterNames) {
    add(fmt::format("{}_total", name.key), status.counters.*name.member, name.help);
  }
  return text;
}

}  // namespace stoker::daemon
