#include "workers/program/worker.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <optional>

#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "data/sources/tables/arrow_module.hpp"
#include "data/storage/cache/cache_folder.hpp"
#include "data/storage/remote/network_wait.hpp"
#include "data/storage/storage_guard.hpp"
#include "pipeline/spec/mixture_spec.hpp"
#include "shm/channel.hpp"
#include "shm/segment.hpp"
#include "stoker/errors.hpp"
#include "workers/launch.hpp"
#include "workers/program/executor.hpp"
#include "workers/wrappers/mixture/open_parts.hpp"
#include "workers/wrappers/surveyor.hpp"

namespace stoker {
namespace {

/// Takes a descriptor that the pool passed, and keeps it from any program that this one runs.
Descriptor inherit(int fd) {
  ::fcntl(fd, F_SETFD, FD_CLOEXEC);
  return Descriptor(fd);
}

PipelineSpec inherit_pipeline() {
  const Segment packed(inherit(launch::kPipeline), Segment::Access::read);
  try {
    return unpack_pipeline(packed.bytes());
  } catch (const PipelineError&) {
    throw;
  } catch (const std::exception&) {  // A daemon passes on whatever its client sent.
    throw PipelineError("the pipeline is malformed");
  }
}

bool runs_own_code(const PipelineSpec& spec) {
  const auto is_own = [](const auto& any) { return std::holds_alternative<UserSpec>(any); };
  return has_own_code(spec.source) || std::ranges::any_of(spec.fields, [&](const FieldSpec& field) {
           return std::ranges::any_of(field.ops, is_own);
         });
}

/// A confined process can no longer open a library.
void load_modules_for(const SourceSpec& source) {
  if (std::holds_alternative<Parquet>(source) || std::holds_alternative<Arrow>(source)) {
    load_arrow_module();
  }
  for (const SourceSpec& inner : inner_sources(source)) load_modules_for(inner);
}

struct DaemonArguments {
  bool given = false;
  std::vector<std::string> roots;
};

void list(Channel& channel, Toolkit& toolkit, RingWriter& ring, bool with_stamps) try {
  std::optional<StampRecorder> recorder;
  if (with_stamps) recorder.emplace(cache_roots());
  const auto listed =
      Segment::freeze("stoker-index", toolkit.list(ring.timeout(), [&] { ring.beat(); }));
  if (recorder && recorder->is_complete()) {
    channel.send(Message::Type::stamps, {},
                 Segment::freeze("stoker-stamps", recorder->finish()).fd());
  }
  channel.send(Message::Type::listed, {}, listed.fd());
  toolkit.opener().drop_surveys();
} catch (const SurveyNeeded& survey) {
  const SurveySheet sheet = SurveySheet::blank(survey);
  channel.send(Message::Type::survey_needed,
               survey_body({.end = sheet.draft().size()}, survey.activity), sheet.fd());
}

void serve(Channel& channel, std::size_t number, const DaemonArguments& daemon, Probe probe,
           std::span<const Extension> extensions, const OnRing& on_ring) {
  const Segment memory(inherit(launch::kRing), Segment::Access::write_now);
  const Segment cursors(inherit(launch::kCursors), Segment::Access::read);
  const Descriptor doorbell = inherit(launch::kDoorbell);
  if (number >= cursors.bytes().size() / sizeof(RingCursor)) throw Error("no such ring");
  RingWriter ring(memory.bytes(), reinterpret_cast<RingCursor*>(cursors.bytes().data())[number],
                  doorbell.get(), std::move(probe));
  if (on_ring) on_ring(ring);
  const PipelineSpec spec = inherit_pipeline();
  if (mixture_in(spec.source)) allow_most_open_files();
  if (!daemon.roots.empty()) confine_storage(daemon.roots);
  if (!daemon.roots.empty() && !extensions.empty() && runs_own_code(spec)) {
    load_modules_for(spec.source);
    confine_process();
  }
  Toolkit toolkit(spec, extensions,
                  fmt::format("the worker program is {}; for your own, name another with {}",
                              program_invocation_short_name,
                              daemon.given ? "stokerd --worker-program"
                                           : "STOKER_WORKER or the option worker_program"));

  const NetworkWait wait({[&] { ring.beat(); }, ring.timeout()});
  if (daemon.given) toolkit.opener().keep_index_whole();

  std::optional<Segment> index;
  std::optional<Executor> executor;
  Surveyor surveyor(toolkit.opener(), ring.timeout(), [&] { ring.beat(); });
  while (auto message = channel.receive()) {
    if (surveyor.take(*message, channel)) continue;
    if (message->type == Message::Type::list) {
      // Stamps would miss the files that users' own code opens.
      list(channel, toolkit, ring, daemon.given && !runs_own_code(spec));
    } else if (message->type == Message::Type::index && !index) {
      index.emplace(std::move(message->fd), Segment::Access::read);
      executor.emplace(spec, toolkit, index->bytes(), ring);
    } else if (message->type == Message::Type::task && executor) {
      executor->run(task_of(*message));
    } else if (message->type == Message::Type::lane_request && executor) {
      const LaneRequest request = unpack_lane_request(whole_body(std::move(*message)));
      channel.send_any_size(Message::Type::lane_report,
                            pack(executor->draw(toolkit.opener(), request)));
    } else {
      throw Error("a message came out of turn");
    }
  }
}

}  // namespace

int run_worker(int argc, char** argv, Probe probe, std::span<const Extension> extensions,
               const OnRing& on_ring) {
  DaemonArguments daemon;
  if (argc > 5 && std::string_view(argv[5]) == "--daemon") daemon = {true, {argv + 6, argv + argc}};
  const bool launched = (argc == 5 || daemon.given) && std::string_view(argv[1]) == "--worker";
  const auto number = launched ? parse_number<std::size_t>(argv[2]) : std::nullopt;
  const auto parent = launched ? parse_number<pid_t>(argv[4]) : std::nullopt;
  if (!number || !parent) {
    fmt::print(stderr, "This is the worker program of {}. Loaders start it; see `stoker --help`.\n",
               build_name());
    return 2;
  }
  // The signal is not sent if the parent died before this call, hence the check after it.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != *parent && ::kill(*parent, 0) != 0) return 1;

  // A worker that wakes should not take the core from the training loop.
  const sched_param priority{};
  if (::sched_getscheduler(0) == SCHED_OTHER) ::sched_setscheduler(0, SCHED_BATCH, &priority);

  Channel channel(inherit(launch::kChannel));
  try {
    channel.send(Message::Type::ready, build_name());
    try {
      serve(channel, *number, daemon, std::move(probe), extensions, on_ring);
    } catch (const PipelineError& error) {
      channel.send(Message::Type::refused, error.what());
      while (channel.receive()) {
        // Stay, or the pool would start another worker to be refused again.
      }
    }
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "stoker: worker {}: {}\n", *number, printable(error.what()));
    return 1;
  }
}

int worker_main(int argc, char** argv, const std::vector<Extension>& extensions) {
  return run_worker(argc, argv, {}, extensions);
}

}  // namespace stoker
