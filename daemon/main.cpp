// The `stokerd` program: serves until it is told to stop.

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <csignal>
#include <cstdio>

#include "base/system/log.hpp"
#include "base/text/text.hpp"
#include "daemon/metrics.hpp"
#include "daemon/server.hpp"
#include "stoker/errors.hpp"

namespace stoker::daemon {
namespace {

/// Readable once the daemon is told to stop.
Descriptor catch_stop_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGTERM);
  ::sigaddset(&signals, SIGINT);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  Descriptor fd(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd) fail_system_call("catch signals");
  return fd;
}

void prepare_descriptors() {
  // The log must not go to a socket or a ring that took the number of a closed stream.
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
}

void serve_until_stopped(const Configuration& configuration) {
  const Descriptor signals = catch_stop_signals();
  EventLoop loop;
  const Watch on_signal(loop, signals.get(), [&] {
    signalfd_siginfo signal{};
    if (::read(signals.get(), &signal, sizeof signal) > 0) loop.stop();
  });
  Server server(loop, configuration);
  std::unique_ptr<Acceptor> metrics;
  if (configuration.metrics) {
    metrics = serve_metrics(loop, *configuration.metrics, [&] { return server.metrics(); });
  }
  log::info(fmt::format("listening on {}; each pipeline gets {} workers and {} of rings",
                        configuration.socket.string(), configuration.pool.workers,
                        format_bytes(configuration.all_ring_bytes())));
  loop.run();
  log::info("stopping");
}

}  // namespace
}  // namespace stoker::daemon

int main(int argc, char** argv) {
  namespace daemon = stoker::daemon;
  try {
    daemon::prepare_descriptors();
    if (const auto configuration = daemon::configure(argc, argv)) {
      daemon::serve_until_stopped(*configuration);
    }
    return 0;
  } catch (const std::exception& error) {
    std::fputs(fmt::format("stokerd: error: {}\n", stoker::printable(error.what())).c_str(),
               stderr);
    return dynamic_cast<const stoker::PipelineError*>(&error) != nullptr ? 2 : 1;
  }
}
