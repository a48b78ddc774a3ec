#include "daemon/configuration.hpp"

#include <grp.h>
#include <sys/stat.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>

#include "base/flags/flag_values.hpp"
#include "base/math/random.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "stoker/errors.hpp"
#include "workers/pool/program.hpp"
#include "workers/pool/resources.hpp"

namespace stoker::daemon {
namespace {

namespace fs = std::filesystem;

constexpr int kMostPipelineWorkers = 1024;
constexpr int kUsualPipelines = 8;
constexpr std::size_t kUsualLogBytes = std::size_t{128} << 20;

/// The text of each flag that takes one value.
class Flags {
 public:
  void add(CLI::App& app, const std::string& flag, const std::string& value,
           const std::string& help) {
    app.add_option_function<std::string>(
           flag, [this, flag](const std::string& text) { given_[flag] = text; }, help)
        ->type_name(value)
        ->take_last();
  }

  template <class Parse>
  auto get(const std::string& flag, Parse parse) const {
    const auto found = given_.find(flag);
    return found == given_.end() ? std::nullopt
                                 : std::optional(parse(cli::FlagValue{flag, found->second}));
  }

 private:
  std::map<std::string, std::string> given_;
};

gid_t parse_group(cli::FlagValue value) {
  if (const group* const found = ::getgrnam(std::string(value.text).c_str())) return found->gr_gid;
  if (const auto number = parse_number<gid_t>(value.text)) return *number;
  throw PipelineError(fmt::format("--group: there is no group \"{}\"", value.text));
}

std::string real_folder(const std::string& given) {
  std::error_code error;
  const fs::path real = fs::canonical(cli::parse_path({"--root", given}), error);
  if (!error && fs::is_directory(real, error)) return real;
  throw PipelineError(
      fmt::format("--root: {}: {}", given, error ? error.message() : "it is not a folder"));
}

/// Workers must be able to read their cache, so it may hold nothing from outside these roots.
std::string make_cache_for(const std::vector<std::string>& roots) {
  Hash hash;
  for (const std::string& root : roots) hash.add(root);
  const std::string name = fmt::format("stokerd-{}-{:016x}", ::geteuid(), hash.value());
  const auto variable = [](const char* key) {
    const char* const value = std::getenv(key);
    return fs::path(value == nullptr ? "" : value);
  };
  for (const fs::path& place : {variable("XDG_CACHE_HOME"), variable("HOME") / ".cache",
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
  throw Error("there is no private folder for the cache; set XDG_CACHE_HOME to one");
}

void confine_workers(PoolSettings& pool, std::vector<std::string> roots) {
  std::ranges::transform(roots, roots.begin(), real_folder);
  std::ranges::sort(roots);
  const std::string cache = make_cache_for(roots);
  pool.arguments.insert(pool.arguments.end(), roots.begin(), roots.end());
  pool.arguments.push_back(cache);
  for (const std::string name : {"XDG_CACHE_HOME=", "TMPDIR="}) {
    std::erase_if(pool.environment,
                  [&](const std::string& entry) { return entry.starts_with(name); });
    pool.environment.push_back(name + cache);
  }
}

void set_sizes(Configuration& configuration, const Flags& flags) {
  const Resources machine = Resources::of_this_process();
  const auto most_workers = flags.get("--max-workers", cli::parse_count<int, 1>);
  const auto workers = flags.get("--workers", [](cli::FlagValue value) {
    return static_cast<int>(cli::parse_integer(value, 1, kMostPipelineWorkers));
  });
  const int cores = machine.default_workers(1);
  PoolSettings& pool = configuration.pool;
  pool.workers = workers.value_or(std::min(cores, most_workers.value_or(cores)));
  // Many workers that only pack scans keep this thread and a client's busy, and wait for both.
  if (cores >= 8 && pool.workers <= cores) pool.crew.urgent = cores - 2;
  pool.crew.spare = machine.spare_cores(1);
  configuration.most_workers = most_workers.value_or(kUsualPipelines * pool.workers);
  if (pool.workers > configuration.most_workers) {
    throw PipelineError(fmt::format("--workers: {} for one pipeline is more than --max-workers {}",
                                    pool.workers, configuration.most_workers));
  }

  const std::size_t rings = to_size(pool.workers);
  const std::size_t available = machine.memory_for_each(1).bytes;
  const std::size_t most = configuration.most_memory =
      flags.get("--max-memory", cli::parse_size).value_or(available / 2);
  // A tenth is left for the indexes.
  const std::size_t share = most / 10 * 9 / kUsualPipelines;
  const std::size_t usual =
      std::min(std::clamp(share, rings * kDefaultRingBytes, rings * kUsualLogBytes), most / 10 * 9);
  const auto given = flags.get("--memory", cli::parse_size);
  const std::size_t memory = given.value_or(usual);
  pool.ring_bytes = memory / rings / kRingPage * kRingPage;
  if (pool.ring_bytes < kLeastRingBytes) {
    throw PipelineError(fmt::format("{}: {} is too little for {} workers, which need {} each",
                                    given ? "--memory" : "--max-memory",
                                    format_bytes(given.value_or(most)), rings,
                                    format_bytes(kLeastRingBytes)));
  }
  if (memory >= std::min(most, available)) {
    throw PipelineError(fmt::format("--memory: {} for one pipeline leaves nothing of {}, {}",
                                    format_bytes(memory),
                                    most <= available ? "--max-memory" : "the machine's memory",
                                    format_bytes(std::min(most, available))));
  }
}

Configuration configuration_of(const Flags& flags, const std::vector<std::string>& roots) {
  Configuration configuration;
  const auto socket = flags.get("--socket", cli::parse_path);
  if (!socket) throw PipelineError("--socket is required (see stokerd --help)");
  configuration.socket = *socket;
  configuration.group = flags.get("--group", parse_group);
  if (configuration.group && roots.empty()) {
    throw PipelineError(
        "--group needs --root DIR, or its members could read every file that this user can");
  }
  const auto address = [](cli::FlagValue value) {
    return std::string(value.text.empty() ? ":" : value.text);
  };
  configuration.metrics = flags.get("--metrics", address).value_or("");
  const auto seconds_or_0 = [](cli::FlagValue value) {
    return parse_number<double>(value.text) == 0.0 ? 0 : cli::parse_seconds(value);
  };
  configuration.keep_warm =
      flags.get("--keep-warm", seconds_or_0).value_or(configuration.keep_warm);
  configuration.most_clients =
      flags.get("--max-clients", cli::parse_count<int, 1>).value_or(configuration.most_clients);
  set_sizes(configuration, flags);

  PoolSettings& pool = configuration.pool;
  pool.timeout = flags.get("--timeout", cli::parse_seconds).value_or(pool.timeout);
  pool.program = find_worker_program(flags.get("--worker-program", cli::parse_path).value_or(""));
  if (::access(pool.program.c_str(), X_OK) != 0) {
    throw PipelineError(
        fmt::format("--worker-program: {}: {}", pool.program.string(), system_message(errno)));
  }
  pool.environment = worker_environment();
  pool.rings_are_logs = true;
  pool.arguments = {"--witness"};
  if (!roots.empty()) confine_workers(pool, roots);
  return configuration;
}

}  // namespace

std::optional<Configuration> configure(int argc, const char* const* argv) {
  CLI::App app("stokerd loads training data once for many trainers.", "stokerd");
  app.set_version_flag("--version", "stokerd " STOKER_VERSION, "Print the version");
  Flags flags;
  std::vector<std::string> roots;
  flags.add(app, "--socket", "PATH", "The Unix socket to listen on (required)");
  flags.add(app, "--workers", "N", "Worker processes for each pipeline (default: one a core)");
  flags.add(app, "--memory", "SIZE",
            "Rings for each pipeline; more lets clients drift further apart and still share "
            "(default: up to 128MiB a worker)");
  flags.add(app, "--timeout", "SECONDS",
            "Replace a worker that spends longer on one sample (default: 120)");
  flags.add(app, "--keep-warm", "SECONDS",
            "Keep a pipeline for so long after its last client (default: 300)");
  flags.add(app, "--max-clients", "N", "Refuse more clients than this (default: 256)");
  flags.add(app, "--max-workers", "N", "The most workers in all (default: 8 times --workers)");
  flags.add(app, "--max-memory", "SIZE",
            "The most for all rings and indexes (default: half of the memory)");
  flags.add(app, "--worker-program", "FILE",
            "A worker program with your own sources and ops (default: $STOKER_WORKER)");
  flags.add(app, "--group", "GROUP", "Serve this group as well as this user; needs --root");
  app.add_option("--root", roots, "Read nothing outside this folder; may be repeated")
      ->type_name("DIR");
  flags.add(app, "--metrics", "HOST:PORT", "Serve Prometheus metrics there, at /metrics");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw PipelineError(fmt::format("{} (see stokerd --help)", error.what()));
  }
  return configuration_of(flags, roots);
}

}  // namespace stoker::daemon
