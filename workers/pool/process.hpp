#pragma once

#include <sys/types.h>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>
#include "base/events/event_loop.hpp"
#include "base/system/descriptor.hpp"

namespace stoker {

/// How a process ended.
struct Exit {
  bool killed = false;  ///< By a signal that others send to end a process, or in an unknown way.
  std::string text;     ///< "was killed by SIGSEGV (signal 11)".
  bool unexplained = false;  ///< The host took its exit status.
};

/// A child started by posix_spawn, so that no code of the parent runs in it.
///
/// It has a process group of its own, default signal handling, no blocked signal, and the CPU
/// affinity of the calling thread. Its stdin is empty and its stdout is the parent's stderr.
/// This installs no signal handler and waits for no other child. It works if the host ignores
/// SIGCHLD or reaps children itself, though the exit status is then lost.
class Process {
 public:
  /// A killed process that takes longer than this to end is stuck in the kernel.
  static constexpr double kSecondsToEnd = 1;

  /// `descriptors` become 3, 4, ... in the child, which inherits no others. Throws WorkerError.
  Process(const std::filesystem::path& program, std::vector<std::string> arguments,
          std::vector<std::string> environment, std::span<const int> descriptors);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }

  /// Readable once it has ended; -1 where the kernel has no pidfd.
  [[nodiscard]] int exit_fd() const { return pidfd_.get(); }

  /// Whether it ends within this time.
  bool wait(double seconds);

  void kill();

  /// Kills it if it still runs. If it is stuck in the kernel, this gives up after `seconds`, which
  /// is safe because it can never run its own code again.
  Exit end(double seconds = kSecondsToEnd);

 private:
  bool reap();

  pid_t pid_ = 0;
  Descriptor pidfd_;
  std::optional<Exit> exit_;
};

/// This process's environment, changed so that a worker sees no GPU and starts no thread pool.
/// `given` entries override all others.
std::vector<std::string> worker_environment(std::span<const std::string> given = {});

/// Kills processes and collects their exit statuses without blocking its event loop. A process
/// that is stuck in the kernel, as on a dead mount, may take hours to end.
class Reaper {
 public:
  explicit Reaper(EventLoop& loop);
  Reaper(const Reaper&) = delete;
  Reaper& operator=(const Reaper&) = delete;

  /// Waits for the processes that are left, for at most a second in all.
  ~Reaper();

  void adopt(std::unique_ptr<Process> process);

 private:
  void collect();

  std::vector<std::unique_ptr<Process>> processes_;
  double period_ = 0;
  Timer timer_;
};

}  // namespace stoker
