#include "workers/worker.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <optional>

#include "core/parse.hpp"
#include "core/text.hpp"
#include "shm/channel.hpp"
#include "shm/segment.hpp"
#include "stoker/errors.hpp"
#include "workers/executor.hpp"
#include "workers/launch.hpp"

namespace stoker {
namespace {

/// Takes a descriptor that the pool passed, and keeps it from any program that this one runs.
Descriptor inherit(int fd) {
  ::fcntl(fd, F_SETFD, FD_CLOEXEC);
  return Descriptor(fd);
}

void serve(Channel& channel, std::size_t number, Probe probe,
           std::span<const Extension> extensions) {
  const Segment memory(inherit(launch::kRing), Segment::Access::write_now);
  const Segment cursors(inherit(launch::kCursors), Segment::Access::read);
  const Descriptor doorbell = inherit(launch::kDoorbell);
  if (number >= cursors.bytes().size() / sizeof(RingCursor)) throw Error("no such ring");
  RingWriter ring(memory.bytes(), reinterpret_cast<RingCursor*>(cursors.bytes().data())[number],
                  doorbell.get(), std::move(probe));
  const PipelineSpec spec =
      unpack_pipeline(Segment(inherit(launch::kPipeline), Segment::Access::read).bytes());
  const Toolkit toolkit(spec, extensions,
                        fmt::format("the worker program is {}; for your own, name another with "
                                    "STOKER_WORKER or the option worker_program",
                                    program_invocation_short_name));

  std::optional<Segment> index;
  std::optional<Executor> executor;
  while (auto message = channel.receive()) {
    if (message->type == Message::Type::list) {
      const auto listed = Segment::freeze("stoker-index", toolkit.list([&] { ring.beat(); }));
      channel.send(Message::Type::listed, {}, listed.fd());
    } else if (message->type == Message::Type::index && !index) {
      index.emplace(std::move(message->fd), Segment::Access::read);
      executor.emplace(spec, toolkit, index->bytes(), ring);
    } else if (message->type == Message::Type::task && executor) {
      executor->run(task_of(*message));
    } else {
      throw Error("a message came out of turn");
    }
  }
}

}  // namespace

int run_worker(int argc, char** argv, Probe probe, std::span<const Extension> extensions) {
  const bool launched = argc == 5 && std::string_view(argv[1]) == "--worker";
  const auto number = launched ? parse_number<std::size_t>(argv[2]) : std::nullopt;
  const auto parent = launched ? parse_number<pid_t>(argv[4]) : std::nullopt;
  if (!number || !parent) {
    fmt::print(stderr, "This is the worker program of {}. Loaders start it; see `stoker --help`.\n",
               build_name());
    return 2;
  }
  // The signal is not sent if the parent died before this call, hence the look after it.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != *parent && ::kill(*parent, 0) != 0) return 1;

  // A worker that wakes should not take the core from the training loop.
  const sched_param priority{};
  if (::sched_getscheduler(0) == SCHED_OTHER) ::sched_setscheduler(0, SCHED_BATCH, &priority);

  Channel channel(inherit(launch::kChannel));
  try {
    channel.send(Message::Type::ready, build_name());
    try {
      serve(channel, *number, std::move(probe), extensions);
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
