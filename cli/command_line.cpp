#include "cli/command_line.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <string>

#include "base/flags/flag_values.hpp"
#include "base/text/parse.hpp"
#include "cli/output/output.hpp"
#include "stoker/errors.hpp"
#include "stoker/system.hpp"

namespace stoker::cli {
namespace {

Shard parse_shard(FlagValue value) {
  if (value.text == "env") return Shard::from_environment();
  const std::size_t slash = value.text.find('/');
  if (slash != std::string_view::npos) {
    const int rank = parse_number<int>(value.text.substr(0, slash)).value_or(-1);
    const int world = parse_number<int>(value.text.substr(slash + 1)).value_or(0);
    if (rank >= 0 && rank < world) return {.rank = rank, .world = world};
  }
  value.refuse("env, or RANK/WORLD with ranks counted from 0, such as 0/4 to 3/4");
}

Device parse_device(FlagValue value) {
  try {
    return {value.text};
  } catch (const PipelineError&) {
    value.refuse("auto, cpu, cuda or cuda:N");
  }
}

DecodeMode parse_decode_mode(FlagValue value) {
  const auto names = names_of(DecodeMode{});
  const auto found = std::ranges::find(names, value.text);
  if (found == names.end()) value.refuse("auto, workers or gpu");
  return static_cast<DecodeMode>(found - names.begin());
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help,
                      Input& input) {
  CLI::App& command = *app.add_subcommand(name, help);
  const auto store = [&input](const std::string& text) {
    input.pipeline = parse_path({"PIPELINE", text});
  };
  command
      .add_option_function<std::string>(
          "PIPELINE", store, "A pipeline file, or an image folder for the ImageNet training recipe")
      ->type_name("")
      ->required();

  Options& options = input.options;
  add_value(command, "--workers N", options.workers, parse_count<int, 0>,
            "Worker processes (default: one a core); 0 decodes in this process");
  add_value(
      command, "--timeout SECONDS", options.timeout,
      [](FlagValue value) { return std::chrono::duration<double>(parse_seconds(value)); },
      "The time allowed for one sample, and for retrying a read (default: 120)");
  add_value(command, "--memory SIZE", options.memory, parse_size,
            "Shared memory for all the workers' rings, such as 512MiB");
  add_value(command, "--worker-program FILE", options.worker_program, parse_path,
            "A worker program with your own sources and ops (default: $STOKER_WORKER)");
  return command;
}

/// For the commands that take batches.
void add_delivery_flags(CLI::App& command, Options& options) {
  add_value(command, "--device DEVICE", options.device, parse_device,
            "auto (default), cpu, cuda or cuda:N");
  add_value(command, "--jpeg,--decode WHO", options.decode, parse_decode_mode,
            "Who decodes images: workers, gpu, or auto (default): the GPU, but for some PNGs");
  add_value(command, "--shard R/W|env", options.shard, parse_shard,
            "Load as rank R of W, or as torchrun, mpirun or srun says");
  add_value(command, "--prefetch N", options.prefetch, parse_count<int, 0>,
            "Batches loaded ahead of the one in use");
  add_value(command, "--gpu-memory SIZE", options.gpu_memory, parse_size,
            "The most GPU memory to take, such as 1GiB");
  add_value(command, "--connect SOCKET", options.daemon, parse_path,
            "Load through the stokerd on this socket, with its workers");
}

CLI::App& add_run(CLI::App& app, RunCommand& run) {
  CLI::App& command =
      add_command(app, "run", "Load, then say how fast it went and what limited it", run.input);
  add_delivery_flags(command, run.input.options);
  add_value(command, "--epochs N", run.epochs, parse_count<std::int64_t, 0>,
            "Run until epoch N begins (default: 1)");
  add_value(command, "--batches N", run.batches, parse_count<std::int64_t, 0>,
            "Stop after N batches, if the epochs have not ended before");
  add_value(command, "--save-state FILE", run.save_state, parse_path,
            "Write the state when the run ends, fails or is interrupted; {rank} is replaced");
  add_value(command, "--resume FILE", run.resume, parse_path, "Start from a saved state");
  command.add_flag("--digest", run.digest, "Print a JSON line of checksums for each batch");
  add_value(command, "--dump DIR", run.dump, parse_path,
            "Write each tensor as DIR/000003.image.npy");
  return command;
}

CLI::App& add_bench(CLI::App& app, BenchCommand& bench) {
  CLI::App& command =
      add_command(app, "bench", "Measure the steady rate, after a warm-up", bench.input);
  add_delivery_flags(command, bench.input.options);
  add_value(command, "--seconds S", bench.seconds, parse_seconds,
            "How long to measure (default: 5)");
  command.add_flag("--json", bench.json, "Print one JSON object");
  return command;
}

CLI::App& add_preview(CLI::App& app, PreviewCommand& preview) {
  CLI::App& command =
      add_command(app, "preview", "Draw the first batch as the model sees it", preview.input);
  add_delivery_flags(command, preview.input.options);
  add_value(command, "-o,--output FILE", preview.output, parse_path,
            "The PNG to write (default: preview.png)");
  return command;
}

CLI::App& add_check(CLI::App& app, CheckCommand& check) {
  CLI::App& command = add_command(
      app, "check", "Decode every sample, and list the bad and the damaged", check.input);
  const auto refuse = [](const std::string& /*socket*/) {
    throw PipelineError("--connect: stoker check always uses workers of its own; leave it out");
  };
  command.add_option_function<std::string>("--connect", refuse)->group("");
  return command;
}

CLI::App& add_index(CLI::App& app, IndexCommand& index) {
  CLI::App& command = *app.add_subcommand(
      "index", "Store listings beside the data, so that no loader has to scan it");
  const auto store = [&index](const std::string& text) {
    index.pipeline = parse_path({"PIPELINE", text});
  };
  command.add_option_function<std::string>("PIPELINE", store, "A pipeline file")
      ->type_name("")
      ->required();
  add_value(command, "-o,--output DIR", index.output, parse_path,
            "Write them here instead, to be copied or uploaded");
  return command;
}

CLI::App& add_status(CLI::App& app, StatusCommand& status) {
  CLI::App& command = *app.add_subcommand("status", "Show what a stokerd is doing");
  add_value(command, "--connect SOCKET", status.socket, parse_path, "The daemon's socket");
  command.get_option("--connect")->required();
  command.add_flag("--json", status.json, "Print one JSON object");
  return command;
}

CLI::App& add_cache(CLI::App& app, CacheCommand& cache) {
  CLI::App& command = *app.add_subcommand("cache", "Show or clear this machine's disk cache");
  command.add_flag("--clear", cache.clear, "First remove all that no running loader needs");
  command.add_flag("--json", cache.json, "Print one JSON object");
  return command;
}

/// CLI11 would only say that a subcommand is required.
void require_known_command(CLI::App& app, std::string_view word) {
  std::string known;
  for (const CLI::App* command : app.get_subcommands({})) {
    if (command->get_name() == word) return;
    known += (known.empty() ? "" : ", ") + command->get_name();
  }
  const std::string problem =
      word.empty() ? "no command was given" : fmt::format("unknown command \"{}\"", word);
  throw PipelineError(fmt::format("{}; the commands are {} (see stoker --help)", problem, known));
}

}  // namespace

std::optional<Command> parse_command_line(int argc, const char* const* argv) {
  CLI::App app("Stoker loads training data onto the GPU.", "stoker");
  app.set_version_flag("--version", fmt::format("stoker {}", version()), "Print the version");
  app.require_subcommand(0, 1);

  RunCommand run;
  BenchCommand bench;
  PreviewCommand preview;
  CheckCommand check;
  IndexCommand index;
  DoctorCommand doctor;
  StatusCommand status;
  CacheCommand cache;
  std::optional<Command> chosen;
  add_run(app, run).callback([&] { chosen = run; });
  add_bench(app, bench).callback([&] { chosen = bench; });
  add_preview(app, preview).callback([&] { chosen = preview; });
  add_check(app, check).callback([&] { chosen = check; });
  add_index(app, index).callback([&] { chosen = index; });
  app.add_subcommand("doctor", "Show the GPUs, cores, memory and codecs that Stoker can use")
      ->callback([&] { chosen = doctor; })
      ->add_flag("--json", doctor.json, "Print one JSON object");
  add_status(app, status).callback([&] { chosen = status; });
  add_cache(app, cache).callback([&] { chosen = cache; });

  const std::string_view first = argc > 1 ? argv[1] : "";
  if (!first.starts_with('-')) require_known_command(app, first);
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForVersion& request) {
    print(fmt::format("{}\n", request.what()));
    return std::nullopt;
  } catch (const CLI::Success&) {
    print(app.help());
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    const std::string command = first.starts_with('-') ? "" : fmt::format("{} ", first);
    throw PipelineError(fmt::format("{} (see stoker {}--help)", error.what(), command));
  }
  if (!chosen) require_known_command(app, "");
  return chosen;
}

}  // namespace stoker::cli
