#include "tests/loader/recovery/processes.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/system/clock.hpp"
#include "base/text/parse.hpp"

namespace test {

void wait_until(std::string_view what, const std::function<bool()>& condition) {
  const stoker::Stopwatch waited;
  while (!condition()) {
    if (waited.seconds() > kPatienceSeconds) {
      throw std::runtime_error("waited in vain until " + std::string(what));
    }
    let_pass(0.001);
  }
}

void let_pass(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

std::string status_of(pid_t pid, std::string_view key) {
  std::ifstream status("/proc/" + std::to_string(pid) + "/status");
  const std::string start = std::string(key) + ":\t";
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(start)) return line.substr(start.size());
  }
  return {};
}

char state_of(pid_t pid) { return status_of(pid, "State")[0]; }

std::vector<int> numbers_in(const std::string& folder) {
  std::vector<int> numbers;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const auto number = stoker::parse_number<int>(entry.path().filename().native());
    if (number) numbers.push_back(*number);
  }
  return numbers;
}

pid_t thread_named(std::string_view name) {
  for (const pid_t thread : numbers_in("/proc/self/task")) {
    if (status_of(thread, "Name") == name) return thread;
  }
  return 0;
}

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> all = numbers_in("/proc");
  std::erase_if(all, [&](pid_t pid) { return status_of(pid, "PPid") != std::to_string(parent); });
  return all;
}

std::vector<pid_t> workers_of(pid_t parent) {
  std::vector<pid_t> children = children_of(parent);
  std::erase_if(children, [](pid_t pid) {
    return !status_of(pid, "Name").ends_with("worker") || state_of(pid) == 'Z';
  });
  return children;
}

void signal_child(pid_t parent, pid_t child, int signal) {
  if (status_of(child, "PPid") == std::to_string(parent)) ::kill(child, signal);
}

Fork::Fork(const std::function<std::string()>& body) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) throw std::runtime_error("no pipe");
  pipe_ = stoker::Descriptor(ends[0]);
  const stoker::Descriptor far_end(ends[1]);
  pid_ = ::fork();
  if (pid_ < 0) throw std::runtime_error("cannot fork");
  if (pid_ > 0) return;

  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::string text;
  try {
    text = body();
  } catch (const std::exception& error) {
    text = error.what();
  }
  ::_exit(::write(far_end.get(), text.data(), text.size()) == std::ssize(text) ? 0 : 1);
}

Fork::~Fork() {
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

std::string Fork::result() {
  siginfo_t end{};
  wait_until("a forked child ends", [&] {
    ::waitid(P_PID, static_cast<id_t>(pid_), &end, WEXITED | WNOHANG | WNOWAIT);
    return end.si_pid != 0;
  });
  if (end.si_status != 0) return "the child ended with " + std::to_string(end.si_status);
  std::string text(1 << 16, '\0');
  const ssize_t got = ::read(pipe_.get(), text.data(), text.size());
  text.resize(got < 0 ? 0 : static_cast<std::size_t>(got));
  return text;
}

}  // namespace test
