#include "records.hpp"

#include "gil.hpp"
#include "stoker/daemon.hpp"
#include "stoker/dtype.hpp"
#include "stoker/system.hpp"

namespace stoker::python {
namespace {

Arguments members(GpuInfo& gpu) {
  Arguments member;
  member("index", gpu.index);
  member("name", gpu.name);
  member("uuid", gpu.uuid);
  member("memory_bytes", gpu.memory_bytes);
  member("compute_capability", gpu.compute_capability);
  member("pins_rings", gpu.pins_rings);
  member("problem", gpu.problem);
  return member;
}

Arguments members(SystemInfo& info) {
  Arguments member;
  member("no_gpu_reason", info.no_gpu_reason);
  member("cores", info.cores);
  member("cpu_quota", info.cpu_quota);
  member("default_workers", info.default_workers);
  member("memory_bytes", info.memory_bytes);
  member("open_files_limit", info.open_files_limit);
  member("codecs", info.codecs);
  member("worker_program", info.worker_program);
  return member;
}

nb::dict describe_system() {
  SystemInfo info = without_gil(system_info);
  nb::dict dict = to_dict(members(info));
  nb::list gpus;
  for (GpuInfo& gpu : info.gpus) gpus.append(to_dict(members(gpu)));
  dict["gpus"] = gpus;
  dict["memory_limit_bytes"] =
      info.memory_limit_bytes ? nb::cast(*info.memory_limit_bytes) : nb::none();
  return dict;
}

nb::object ask_daemon(nb::handle socket, double seconds) {
  const auto path = value_from<std::filesystem::path>(socket, "socket");
  return to_text(
      without_gil([&] { return daemon_status(path, std::chrono::duration<double>(seconds)); }));
}

nb::dict judge(const nb::dict& given) {
  const auto stats = to_record<Stats>(given, "Stats");
  nb::dict dict;
  dict["samples_per_second"] = stats.samples_per_second();
  dict["tokens_per_second"] = stats.tokens_per_second();
  dict["padding_share"] = stats.padding_share();
  dict["gpu_share"] = stats.gpu_share();
  dict["bottleneck"] = to_text(name_of(stats.bottleneck()));
  dict["summary"] = to_text(stats.summary());
  return dict;
}

}  // namespace

Arguments members(Shard& shard) {
  Arguments member;
  member("rank", shard.rank);
  member("world", shard.world);
  member("local_rank", shard.local_rank);
  member("local_world", shard.local_world);
  return member;
}

Arguments members(State& state) {
  Arguments member;
  member("epoch", state.epoch);
  member("step", state.step);
  member("position", state.position);
  member("seed", state.seed);
  member("shuffle", state.shuffle);
  member("samples", state.samples);
  member("fingerprint", state.fingerprint);
  member("block", state.block);
  member("subset", state.subset);
  member("weights", state.weights);
  member("batch_tokens", state.batch_tokens);
  member("content", state.content);
  member("lanes", state.lanes);
  member("buffer", state.buffer);
  member("snapshots", state.snapshots);
  member("window", state.window);
  member("batch_shapes", state.batch_shapes);
  member("groups", state.groups);
  member("drawn", state.drawn);
  member("parts", state.parts);
  member("drawn_epoch", state.drawn_epoch);
  member("drawn_position", state.drawn_position);
  return member;
}

Arguments members(Stats& stats) {
  Arguments member;
  member("batches", stats.batches);
  member("samples", stats.samples);
  member("bad_samples", stats.bad_samples);
  member("images", stats.images);
  member("gpu_images", stats.gpu_images);
  member("doubted_images", stats.doubted_images);
  member("device_ready_seconds", stats.device_ready_seconds);
  member("first_batch_seconds", stats.first_batch_seconds);
  member("seconds", stats.seconds);
  member("wait_seconds", stats.wait_seconds);
  member("workers", stats.workers);
  member("worker_restarts", stats.worker_restarts);
  member("read_bytes", stats.read_bytes);
  member("read_seconds", stats.read_seconds);
  member("decode_seconds", stats.decode_seconds);
  member("transform_seconds", stats.transform_seconds);
  member("ring_wait_seconds", stats.ring_wait_seconds);
  member("worker_cpu_seconds", stats.worker_cpu_seconds);
  member("transfer", stats.transfer);
  member("copied_bytes", stats.copied_bytes);
  member("collate_seconds", stats.collate_seconds);
  member("gpu_seconds", stats.gpu_seconds);
  member("stream_wait_seconds", stats.stream_wait_seconds);
  member("kernel_launches", stats.kernel_launches);
  member("ring_bytes", stats.ring_bytes);
  member("index_bytes", stats.index_bytes);
  member("gpu_bytes", stats.gpu_bytes);
  member("downloaded_bytes", stats.downloaded_bytes);
  member("requests", stats.requests);
  member("retried_requests", stats.retried_requests);
  member("hedged_requests", stats.hedged_requests);
  member("network_wait_seconds", stats.network_wait_seconds);
  member("cache_hit_bytes", stats.cache_hit_bytes);
  member("cache_evicted_bytes", stats.cache_evicted_bytes);
  member("cache_refused_bytes", stats.cache_refused_bytes);
  member("cache_repairs", stats.cache_repairs);
  member("tokens", stats.tokens);
  member("padding_tokens", stats.padding_tokens);
  member("parts", stats.parts);
  return member;
}

nb::dict from_deferred(DeferredState state) {
  nb::dict dict = from_record(std::move(state.without_parts));
  if (!state.parts) return dict;
  dict["parts"] = nb::cpp_function([parts = std::move(state.parts)] {
    return nb::object(from_record(State{.parts = parts()})["parts"]);
  });
  return dict;
}

void bind_records(nb::module_& module) {
  using Path = std::filesystem::path;
  using Given = const nb::dict&;
  module.def("version", [] { return to_text(version()); });
  module.def("cuda_initialized", cuda_initialized);
  module.def("codecs", [] {
    nb::list names;
    for (const std::string& codec : codecs()) names.append(codec.c_str());
    return names;
  });
  module.def("device_count", [] { return without_gil(device_count); });
  module.def("system_info", describe_system);
  module.def("daemon_status", ask_daemon);
  module.def("shard_from_environment", [] { return from_record(Shard::from_environment()); });
  module.def("state_to_json",
             [](Given state) { return to_text(to_record<State>(state, "State").to_json()); });
  module.def("state_from_json", [](nb::handle text) {
    return from_record(State::from_json(value_from<std::string>(text, "text")));
  });
  module.def("state_from_file", [](nb::handle file) {
    const auto path = value_from<Path>(file, "file");
    return from_record(without_gil([&] { return State::from_file(path); }));
  });
  module.def("merge_states", [](const nb::list& given) {
    std::vector<State> states;
    for (const nb::handle each : given)
      states.push_back(to_record<State>(nb::cast<nb::dict>(each), "State"));
    return from_record(State::merge(states));
  });
  module.def("save_state", [](Given given, nb::handle file) {
    const auto state = to_record<State>(given, "State");
    const auto path = value_from<Path>(file, "file");
    without_gil([&] { state.save(path); });
  });
  module.def("judge_stats", judge);
  module.def("stats_since", [](Given later, Given earlier) {
    return from_record(to_record<Stats>(later, "Stats").since(to_record<Stats>(earlier, "Stats")));
  });
}

}  // namespace stoker::python
