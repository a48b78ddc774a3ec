#include "data/storage/remote/credentials.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/system/descriptor.hpp"
#include "base/system/faults.hpp"
#include "base/text/text.hpp"

namespace stoker {
namespace {

// In seconds.
constexpr double kRenewalMargin = 300;
constexpr double kBetweenLooks = 0.5;
constexpr double kLongestCommand = 60;

constexpr std::size_t kMostCommandOutput = std::size_t{1} << 20;

double seconds_until(std::int64_t time) {
  return static_cast<double>(time) - (static_cast<double>(nanoseconds_since_1970()) * 1e-9);
}

bool fits_a_header(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c > ' ' && c < 127; });
}

/// Starts it with `output` as its standard output. Returns 0 if it cannot.
pid_t start_shell(std::string command, int output) {
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t none;
  ::sigemptyset(&none);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  ::posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  std::string shell = "/bin/sh";
  std::string flag = "-c";
  const std::array<char*, 4> arguments = {shell.data(), flag.data(), command.data(), nullptr};
  pid_t pid = 0;
  if (::posix_spawn(&pid, shell.c_str(), &actions, &attributes, arguments.data(), environ) != 0) {
    pid = 0;
  }
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  return pid;
}

}  // namespace

std::string NamedSettings::get(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    const auto found = values.find(name);
    if (found != values.end() && !found->second.empty()) return found->second;
  }
  return {};
}

NamedSettings network_environment() {
  constexpr auto kStarts = std::to_array<std::string_view>(
      {"AWS_", "GOOGLE_", "CLOUDSDK_CONFIG=", "STORAGE_EMULATOR_HOST=", "STOKER_AWS_",
       "STOKER_GCS_", "SSL_CERT_FILE=", "CURL_CA_BUNDLE=", "HOME="});
  NamedSettings environment;
  for (char* const* entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (std::ranges::none_of(kStarts, [&](auto start) { return text.starts_with(start); }))
      continue;
    const std::size_t mark = text.find('=');
    environment.values.emplace(text.substr(0, mark), text.substr(mark + 1));
  }
  return environment;
}

std::string authorities_in(const NamedSettings& environment) {
  return environment.get({"SSL_CERT_FILE", "CURL_CA_BUNDLE"});
}

const Credentials& RenewedCredentials::current() {
  const bool is_first = !credentials_ && !failure_;
  if (is_first || since_look_.seconds() > renew_after_) renew();
  // If an early renewal fails, the old credentials will do for now.
  const bool are_usable =
      credentials_ && (!credentials_->expires || seconds_until(*credentials_->expires) > 0);
  if (failure_ && !are_usable) std::rethrow_exception(failure_);
  return *credentials_;
}

bool RenewedCredentials::replace(std::uint64_t refused, double least_age) {
  if (refused == renewal_ && credentials_->can_change && since_look_.seconds() >= least_age) {
    renew();
  }
  return changed_in_ > refused;
}

void RenewedCredentials::renew() {
  ++renewal_;
  try {
    Credentials found = find_();
    if (!fits_a_header(found.key) || !fits_a_header(found.token)) {
      throw LastingFault(
          fmt::format("the credentials from {} hold blanks or other characters that "
                      "cannot be sent",
                      found.origin));
    }
    if (credentials_ && (found.key != credentials_->key || found.secret != credentials_->secret ||
                         found.token != credentials_->token)) {
      changed_in_ = renewal_;
    }
    credentials_ = std::move(found);
    failure_ = nullptr;
  } catch (const IoFault&) {
    failure_ = std::current_exception();
  }
  since_look_.lap();
  if (credentials_ && credentials_->expires) {
    const double left = seconds_until(*credentials_->expires);
    renew_after_ = std::max({left - kRenewalMargin, left / 2, kBetweenLooks});
  } else {
    renew_after_ = credentials_ ? std::numeric_limits<double>::infinity() : kBetweenLooks;
  }
}

std::string output_of_command(const std::string& command, std::string_view what) {
  std::array<int, 2> ends = {-1, -1};
  const bool has_pipe = ::pipe2(ends.data(), O_CLOEXEC) == 0;
  const Descriptor pipe(ends[0]);
  const pid_t pid = has_pipe ? start_shell(command, Descriptor(ends[1]).get()) : 0;
  if (pid == 0) throw IoFault(fmt::format("{} cannot be started", what));

  std::string output;
  int status = 0;
  bool is_open = true;
  bool has_ended = false;
  for (const Stopwatch watch;
       watch.seconds() < kLongestCommand && output.size() < kMostCommandOutput;) {
    pollfd readable{is_open ? pipe.get() : -1, POLLIN, 0};
    if (::poll(&readable, 1, has_ended ? 0 : 2) > 0) {
      std::array<char, 4096> part{};
      const ssize_t count = ::read(pipe.get(), part.data(), part.size());
      is_open = count > 0;
      if (is_open) output.append(part.data(), static_cast<std::size_t>(count));
    } else if (has_ended) {
      if (status == 0) return output;
      throw IoFault(fmt::format("{} failed (run it in a shell to see why)", what));
    } else {
      // It fails if the host reaps its own children, and then only the output can tell.
      has_ended = ::waitpid(pid, &status, WNOHANG) != 0;
    }
  }
  if (!has_ended && ::kill(-pid, SIGKILL) == 0) ::waitpid(pid, &status, 0);
  throw IoFault(fmt::format("{} did not end within {} s", what, kLongestCommand));
}

}  // namespace stoker
