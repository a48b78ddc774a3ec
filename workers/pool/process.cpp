#include "workers/pool/process.hpp"
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>
#include "base/system/clock.hpp"
#include "base/text/text.hpp"

namespace stoker {
namespace {

constexpr int kFirstPassed = 3;

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// As posix_spawn, with the settings that `Process` promises.
int spawn_child(pid_t& pid, const std::vector<char*>& arguments,
                const std::vector<char*>& environment, std::span<const int> descriptors) {
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  ::sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  // In the parent's group, Ctrl-C would look like a crash of every worker.
  ::posix_spawnattr_setflags(
      &attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  int target = kFirstPassed;
  for (const int fd : descriptors) ::posix_spawn_file_actions_adddup2(&actions, fd, target++);
  ::posix_spawn_file_actions_addclosefrom_np(&actions, target);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // A host with its stderr closed may have been given that number for something else.
  if (::fcntl(STDERR_FILENO, F_GETFD) != 0) {
    ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  }
  ::posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);

  const int error = ::posix_spawn(&pid, arguments[0], &actions, &attributes, arguments.data(),
                                  environment.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  return error;
}

Exit exit_of(int status) {
  if (WIFEXITED(status)) return {false, fmt::format("exited with status {}", WEXITSTATUS(status))};
  const int signal = WTERMSIG(status);
  const char* const name = ::sigabbrev_np(signal);
  return {signal == SIGKILL || signal == SIGTERM || signal == SIGHUP || signal == SIGINT,
          fmt::format("was killed by SIG{} (signal {}{})", name == nullptr ? "RT" : name, signal,
                      signal == SIGKILL ? ", which is also what running out of memory sends" : "")};
}

constexpr double kSoonestCollection = 0.001;
constexpr double kLatestCollection = 1;

}  // namespace

Process::Process(const std::filesystem::path& program, std::vector<std::string> arguments,
                 std::vector<std::string> environment, std::span<const int> descriptors) {
  // Move aside any descriptor that an earlier dup2 in the child would overwrite.
  const int first_safe = kFirstPassed + static_cast<int>(descriptors.size());
  std::vector<int> sources(descriptors.begin(), descriptors.end());
  std::vector<Descriptor> moved;
  for (int& fd : sources) {
    if (fd >= first_safe) continue;
    fd = moved.emplace_back(::fcntl(fd, F_DUPFD_CLOEXEC, first_safe)).get();
    if (fd < 0) fail_system_call("start a worker");
  }
  arguments.insert(arguments.begin(), program.string());
  const int error = spawn_child(pid_, pointers_to(arguments), pointers_to(environment), sources);
  if (error != 0) {
    errno = error;
    fail_system_call(fmt::format("start the worker program {}", program.string()).c_str());
  }
  pidfd_ = Descriptor(static_cast<int>(::syscall(SYS_pidfd_open, pid_, 0)));
}

Process::~Process() { end(); }

bool Process::reap() {
  if (exit_) return true;
  // Once someone else has reaped it, its number may name another process. The pidfd cannot.
  pollfd ended{pidfd_.get(), POLLIN, 0};
  if (pidfd_ && ::poll(&ended, 1, 0) <= 0) return false;
  // One that is traced, as by a debugger, can be reaped only once its tracer has let go of it.
  int status = 0;
  const pid_t reaped = ::waitpid(pid_, &status, WNOHANG);
  if (reaped == pid_) {
    exit_ = exit_of(status);
  } else if (reaped < 0 && errno == ECHILD) {
    exit_ = Exit{true, "ended (how is not known, since this program reaps its own children)", true};
  }
  return exit_.has_value();
}

bool Process::wait(double seconds) {
  const Stopwatch waited;
  while (!reap()) {
    if (waited.seconds() >= seconds) return false;
    pollfd ended{pidfd_.get(), POLLIN, 0};
    ::poll(&ended, 1, pidfd_ ? 20 : 1);
  }
  return true;
}

void Process::kill() {
  if (reap()) return;
  if (!pidfd_ || ::syscall(SYS_pidfd_send_signal, pidfd_.get(), SIGKILL, nullptr, 0) != 0) {
    if (!pidfd_ || errno != ESRCH) ::kill(pid_, SIGKILL);
  }
}

Exit Process::end(double seconds) {
  kill();
  wait(seconds);
  if (!exit_) exit_ = Exit{true, "is stuck in the kernel"};
  return *exit_;
}

std::vector<std::string> worker_environment(std::span<const std::string> given) {
  std::vector<std::string> environment = {"CUDA_VISIBLE_DEVICES=", "OMP_NUM_THREADS=1",
                                          "MKL_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1"};
  constexpr auto dropped = std::to_array<std::string_view>(
      {"CUDA_VISIBLE_DEVICES=", "OMP_NUM_THREADS=", "MKL_NUM_THREADS=", "OPENBLAS_NUM_THREADS=",
       "OMP_PROC_BIND=", "OMP_PLACES=", "GOMP_CPU_AFFINITY=", "KMP_AFFINITY="});
  for (char* const* entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (std::ranges::none_of(dropped, [&](auto name) { return text.starts_with(name); })) {
      environment.emplace_back(text);
    }
  }
  for (const std::string& entry : given) {
    const std::string name = entry.substr(0, entry.find('=')) + '=';
    std::erase_if(environment, [&](const std::string& other) { return other.starts_with(name); });
    environment.push_back(entry);
  }
  return environment;
}

Reaper::Reaper(EventLoop& loop) : timer_(loop, [this] { collect(); }) {}

Reaper::~Reaper() {
  const Stopwatch waited;
  for (const auto& process : processes_) process->end(Process::kSecondsToEnd - waited.seconds());
}

void Reaper::adopt(std::unique_ptr<Process> process) {
  process->kill();
  if (process->wait(0)) return;
  processes_.push_back(std::move(process));
  period_ = kSoonestCollection;
  timer_.fire_within(period_);
}

void Reaper::collect() {
  std::erase_if(processes_, [](const auto& process) { return process->wait(0); });
  period_ = std::min(2 * period_, kLatestCollection);
  if (!processes_.empty()) timer_.fire_within(period_);
}

}  // namespace stoker
