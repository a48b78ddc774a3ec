#pragma once

// Processes as /proc shows them, and children of the test's own.

#include <sys/types.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/system/descriptor.hpp"

namespace test {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kSanitized = true;
#else
constexpr bool kSanitized = false;
#endif

/// No wait of a healthy test comes near this, even on a busy machine.
constexpr double kPatienceSeconds = 60;

/// Throws std::runtime_error if the condition does not come to hold.
void wait_until(std::string_view what, const std::function<bool()>& condition);

/// Only for where the passing of time is what is tested.
void let_pass(double seconds);

/// A value from /proc/PID/status, such as that of "SigBlk". Empty if the process is gone.
std::string status_of(pid_t pid, std::string_view key);

/// 'R', 'S', 'T', 'Z' and so on, or 0 once it has been reaped.
char state_of(pid_t pid);

/// The numbers in a folder of /proc.
std::vector<int> numbers_in(const std::string& folder);

/// The id of one of this process's threads, or 0 if none has that name.
pid_t thread_named(std::string_view name);

/// Zombies too.
std::vector<pid_t> children_of(pid_t parent);

/// The live children that have got as far as running a worker program.
std::vector<pid_t> workers_of(pid_t parent);

/// Signals a process only if it is still a child of `parent`.
void signal_child(pid_t parent, pid_t child, int signal);

/// Runs a function in a forked child, which is killed with this if it still runs.
class Fork {
 public:
  explicit Fork(const std::function<std::string()>& body);
  Fork(const Fork&) = delete;
  Fork& operator=(const Fork&) = delete;
  ~Fork();

  [[nodiscard]] pid_t pid() const { return pid_; }

  /// What the function returned, or the message of what it threw. It must fit a pipe.
  std::string result();

 private:
  pid_t pid_ = 0;
  stoker::Descriptor pipe_;
};

}  // namespace test
