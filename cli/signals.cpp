#include "cli/signals.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>

#include "stoker/errors.hpp"

namespace stoker::cli {
namespace {

// `timeout` and some launchers signal a process and then its group. That is one request, not two.
constexpr std::int64_t kSameRequestMilliseconds = 250;

std::atomic<int> first_signal = 0;
std::atomic<std::int64_t> first_signal_milliseconds = 0;

/// A write may begin just after the signal and then block. An alarm every second interrupts it.
void remind(int /*signal*/) { ::alarm(1); }

void on_signal(int signal) {
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC, &time);
  const std::int64_t now = (time.tv_sec * 1000) + (time.tv_nsec / 1'000'000);
  std::int64_t first = 0;
  if (first_signal_milliseconds.compare_exchange_strong(first, now)) {
    first_signal = signal;
    remind(signal);
  } else if (now - first > kSameRequestMilliseconds) {
    ::_exit(exit_status_for(signal));
  }
}

}  // namespace

void watch_signals() {
  // No SA_RESTART: a write to a pipe that nobody reads must return.
  struct sigaction action = {};
  action.sa_handler = on_signal;
  ::sigaction(SIGINT, &action, nullptr);
  ::sigaction(SIGTERM, &action, nullptr);
  action.sa_handler = remind;
  ::sigaction(SIGALRM, &action, nullptr);
  action.sa_handler = SIG_IGN;
  ::sigaction(SIGPIPE, &action, nullptr);
}

int stop_signal() { return first_signal; }

void throw_if_stopped() {
  if (stop_signal() != 0) throw Interrupted();
}

}  // namespace stoker::cli
