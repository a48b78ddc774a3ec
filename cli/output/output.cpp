#include "cli/output/output.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>

#include "cli/input.hpp"

namespace stoker::cli {
namespace {

namespace fs = std::filesystem;

std::string reason(int error) { return std::generic_category().message(error); }

/// Returns 0 or an `errno`. It gives up with EINTR only if it has written nothing.
int write_all(int fd, std::span<const std::byte> bytes) {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t written = ::write(fd, bytes.data() + done, bytes.size() - done);
    if (written >= 0) {
      done += static_cast<std::size_t>(written);
    } else if (errno != EINTR && errno != EAGAIN) {
      return errno;
    } else if (done == 0 && stop_signal() != 0) {
      return EINTR;
    } else {
      pollfd room = {.fd = fd, .events = POLLOUT, .revents = 0};
      ::poll(&room, 1, -1);
    }
  }
  return 0;
}

/// Returns 0 or an `errno`. It makes a real attempt, since `access` always allows root.
int try_to_make_beside(const fs::path& file) {
  std::error_code ignored;
  const fs::path target = fs::weakly_canonical(file, ignored);
  std::string trial = (target.empty() ? file : target).string() + ".XXXXXX";
  const int fd = ::mkostemp(trial.data(), O_CLOEXEC);
  if (fd < 0) return errno;
  ::close(fd);
  ::unlink(trial.c_str());
  return 0;
}

}  // namespace

void reserve_standard_streams() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // `open` returns the lowest free number, which is this one.
    if (::fcntl(fd, F_GETFD) < 0 && ::open("/dev/null", O_RDWR) < 0) return;
  }
}

void print(std::string_view text) {
  const int error = write_all(STDOUT_FILENO, std::as_bytes(std::span(text)));
  if (error == EPIPE) throw OutputClosed();
  if (error == EINTR) throw Interrupted();
  if (error != 0) throw Error("cannot write to stdout: " + reason(error));
}

void print_aside(std::string_view text) noexcept {
  write_all(STDERR_FILENO, std::as_bytes(std::span(text)));
}

void remark(std::string_view message) { print_aside(fmt::format("stoker: {}\n", message)); }

void write_file(const fs::path& file, std::initializer_list<std::span<const std::byte>> parts) {
  const int fd = ::open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  int error = fd < 0 ? errno : 0;
  for (const auto part : parts) {
    if (error == 0) error = write_all(fd, part);
  }
  if (fd >= 0 && ::close(fd) != 0 && error == 0) error = errno;
  if (error == EINTR) throw_if_stopped();
  if (error != 0) throw Error(fmt::format("cannot write {}: {}", file.string(), reason(error)));
}

void require_writable(std::string_view flag, const fs::path& file) {
  std::error_code ignored;
  int error = 0;
  if (fs::is_directory(file, ignored)) {
    error = EISDIR;
  } else if (fs::is_other(file, ignored)) {
    error = ::access(file.c_str(), W_OK) == 0 ? 0 : errno;
  } else {
    error = try_to_make_beside(file);
  }
  if (error != 0) {
    throw PipelineError(fmt::format("{}: cannot write {}: {}", flag, file.string(), reason(error)));
  }
}

}  // namespace stoker::cli
