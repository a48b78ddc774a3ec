#include "daemon/configuration.hpp"

#include <grp.h>
#include <sys/stat.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/flags/flag_values.hpp"
#include "base/math/random.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "base/text/url.hpp"
#include "stoker/errors.hpp"
#include "workers/pool/program.hpp"
#include "workers/pool/resources.hpp"

namespace stoker::daemon {
namespace {

namespace fs = std::filesystem;

constexpr int kMostPipelineWorkers = 1024;
constexpr int kUsualPipelines = 8;
constexpr std::size_t kUsualLogBytes = std::size_t{128} << 20;

/// The flags whose defaults depend on the machine or on other flags.
struct Flags {
  std::optional<int> workers;
  std::optional<int> most_workers;
  std::optional<std::size_t> memory;
  std::optional<std::size_t> most_memory;
  fs::path worker_program;
  std::vector<std::string> roots;
};

int parse_workers(FlagValue value) {
  return static_cast<int>(parse_integer(value, 1, kMostPipelineWorkers));
}

double parse_seconds_or_zero(FlagValue value) {
  return parse_number<double>(value.text) == 0.0 ? 0 : parse_seconds(value);
}

gid_t parse_group(FlagValue value) {
  if (const group* const found = ::getgrnam(std::string(value.text).c_str())) return found->gr_gid;
  if (const auto number = parse_number<gid_t>(value.text)) return *number;
  throw PipelineError(fmt::format("--group: there is no group \"{}\"", value.text));
}

std::string root_url(const std::string& given) {
  if (without_secrets(given) != given || UrlParts(given).host.empty()) {
    throw PipelineError(
        "--root: a URL must name a host or a bucket, and have no password or query");
  }
  std::string root = normal_path(given);
  while (root.ends_with('/')) root.pop_back();
  return root;
}

std::string real_folder(const std::string& given) {
  if (is_url(given)) return root_url(given);
  std::error_code error;
  const fs::path real = fs::canonical(parse_path({"--root", given}), error);
  if (!error && fs::is_directory(real, error)) return real;
  throw PipelineError(
      fmt::format("--root: {}: {}", given, error ? error.message() : "it is not a folder"));
}

/// Clients can reach whatever the workers can read, and that includes the cache. So each set of
/// roots gets its own cache, which holds nothing from outside them.
std::string make_cache_for(const std::vector<std::string>& roots) {
  Hash hash;
  for (const std::string& root : roots) hash.add(root);
  const std::string name = fmt::format("stokerd-{}-{:016x}", ::geteuid(), hash.value());
  const auto variable = [](const char* key) {
    const char* const value = std::getenv(key);
    return fs::path(value == nullptr ? "" : value);
  };
  for (const fs::path& place :
       {variable("STOKER_CACHE_DIR"), variable("XDG_CACHE_HOME"), variable("HOME") / ".cache",
        variable("TMPDIR"), fs::path("/tmp")}) {
    if (!place.is_absolute()) continue;
    const fs::path folder = place / name;
    ::mkdir(place.c_str(), 0700);
    ::mkdir(folder.c_str(), 0700);
    struct stat status{};
    if (::lstat(folder.c_str(), &status) == 0 && status.st_mode == (S_IFDIR | 0700) &&
        status.st_uid == ::geteuid()) {
      return fs::canonical(folder);
    }
  }
  throw Error("there is no private folder for the cache; set STOKER_CACHE_DIR to one");
}

void confine_workers(PoolSettings& pool, std::vector<std::string> roots) {
  std::ranges::transform(roots, roots.begin(), real_folder);
  std::ranges::sort(roots);
  const std::string cache = make_cache_for(roots);
  pool.arguments.insert(pool.arguments.end(), roots.begin(), roots.end());
  pool.arguments.push_back(cache);
  pool.environment = worker_environment(
      std::array{std::string("STOKER_CACHE_DIR="), "XDG_CACHE_HOME=" + cache, "TMPDIR=" + cache});
}

void set_sizes(Configuration& configuration, const Flags& flags) {
  const Resources machine = Resources::of_this_process();
  const int cores = machine.default_workers(1);
  PoolSettings& pool = configuration.pool;
  pool.workers = flags.workers.value_or(std::min(cores, flags.most_workers.value_or(cores)));
  // Workers that only pack images are limited by the daemon's thread and the client's, so leave a
  // core for each of those.
  if (cores >= 8 && pool.workers <= cores) pool.limits.urgent = cores - 2;
  pool.limits.spare = machine.spare_cores(1);
  configuration.most_workers = flags.most_workers.value_or(kUsualPipelines * pool.workers);
  if (pool.workers > configuration.most_workers) {
    throw PipelineError(fmt::format("--workers: {} for one pipeline is more than --max-workers {}",
                                    pool.workers, configuration.most_workers));
  }

  const std::size_t rings = to_size(pool.workers);
  const std::size_t available = machine.memory_for_each(1).bytes;
  const std::size_t most = configuration.most_memory = flags.most_memory.value_or(available / 2);
  // A tenth is left for the indexes.
  const std::size_t share = most / 10 * 9 / kUsualPipelines;
  const std::size_t usual =
      std::min(std::clamp(share, rings * kDefaultRingBytes, rings * kUsualLogBytes), most / 10 * 9);
  const std::size_t memory = flags.memory.value_or(usual);
  pool.ring_bytes = memory / rings / kRingPage * kRingPage;
  if (pool.ring_bytes < kLeastRingBytes) {
    throw PipelineError(fmt::format("{}: {} is too little for {} workers, which need {} each",
                                    flags.memory ? "--memory" : "--max-memory",
                                    format_bytes(flags.memory.value_or(most)), rings,
                                    format_bytes(kLeastRingBytes)));
  }
  if (memory >= std::min(most, available)) {
    throw PipelineError(fmt::format("--memory: {} for one pipeline leaves nothing of {}, {}",
                                    format_bytes(memory),
                                    most <= available ? "--max-memory" : "the machine's memory",
                                    format_bytes(std::min(most, available))));
  }
}

void complete(Configuration& configuration, const Flags& flags) {
  if (configuration.socket.empty())
    throw PipelineError("--socket is required (see stokerd --help)");
  if (configuration.group && flags.roots.empty()) {
    throw PipelineError(
        "--group needs --root DIR, or its members could read every file that this user can");
  }
  set_sizes(configuration, flags);

  PoolSettings& pool = configuration.pool;
  pool.program = find_worker_program(flags.worker_program);
  if (::access(pool.program.c_str(), X_OK) != 0) {
    throw PipelineError(
        fmt::format("--worker-program: {}: {}", pool.program.string(), system_message(errno)));
  }
  pool.environment = worker_environment();
  pool.timeout_option = "stokerd --timeout";
  pool.ring_kind = RingKind::circular_log;
  pool.arguments = {"--daemon"};
  if (!flags.roots.empty()) confine_workers(pool, flags.roots);
}

}  // namespace

std::optional<Configuration> configure(int argc, const char* const* argv) {
  CLI::App app("stokerd loads training data once for many trainers.", "stokerd");
  app.set_version_flag("--version", "stokerd " STOKER_VERSION, "Print the version");
  Configuration configuration;
  Flags flags;
  add_value(app, "--socket PATH", configuration.socket, parse_path,
            "The Unix socket to listen on (required)");
  add_value(app, "--workers N", flags.workers, parse_workers,
            "Worker processes for each pipeline (default: one a core)");
  add_value(app, "--memory SIZE", flags.memory, parse_size,
            "Rings for each pipeline; more lets clients drift further apart and still share "
            "(default: up to 128MiB a worker)");
  add_value(app, "--timeout SECONDS", configuration.pool.timeout, parse_seconds,
            "The time allowed for one sample, and for retrying a read (default: 120)");
  add_value(app, "--keep-warm SECONDS", configuration.keep_warm, parse_seconds_or_zero,
            "Keep a pipeline for so long after its last client (default: 300)");
  add_value(app, "--max-clients N", configuration.most_clients, parse_count<int, 1>,
            "Refuse more clients than this (default: 256)");
  add_value(app, "--max-workers N", flags.most_workers, parse_count<int, 1>,
            "The most workers in all (default: 8 times --workers)");
  add_value(app, "--max-memory SIZE", flags.most_memory, parse_size,
            "The most for all rings and indexes (default: half of the memory)");
  add_value(app, "--worker-program FILE", flags.worker_program, parse_path,
            "A worker program with your own sources and ops (default: $STOKER_WORKER)");
  add_value(app, "--group GROUP", configuration.group, parse_group,
            "Serve this group as well as this user; needs --root");
  app.add_option("--root", flags.roots, "Read nothing outside this folder or URL; may be repeated")
      ->type_name("DIR");
  add_value(
      app, "--metrics HOST:PORT", configuration.metrics,
      [](FlagValue value) { return std::string(value.text); },
      "Serve Prometheus metrics there, at /metrics");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw PipelineError(fmt::format("{} (see stokerd --help)", error.what()));
  }
  complete(configuration, flags);
  return configuration;
}

}  // namespace stoker::daemon
