#include "data/storage/pipe.hpp"

#include <fcntl.h>
#include <poll.h>

#include <array>
#include <cerrno>
#include <optional>
#include <system_error>

#include "base/system/descriptor.hpp"
#include "base/system/faults.hpp"
#include "base/text/parse.hpp"

namespace stoker {
namespace {

/// The most that Linux gives a process without privileges. With the default of 64 KiB, reader and
/// writer would wake each other twice for every photo.
constexpr int kPipeBytes = 1 << 20;

std::optional<int> descriptor_named(const std::filesystem::path& path) {
  if (path == "/dev/stdin") return STDIN_FILENO;
  const std::filesystem::path folder = path.parent_path();
  if (folder != "/dev/fd" && folder != "/proc/self/fd") return std::nullopt;
  return parse_number<int>(path.filename().native());
}

[[noreturn]] void fail_pipe(const char* action) {
  throw IoFault(std::string(action) + ": " + std::generic_category().message(errno));
}

std::size_t read_when_ready(int fd, int stop, MutableBytes out) {
  for (;;) {
    std::array<pollfd, 2> watched = {{{stop, POLLIN, 0}, {fd, POLLIN, 0}}};
    if (::poll(watched.data(), watched.size(), -1) < 0 && errno != EINTR) fail_pipe("cannot wait");
    if (watched[0].revents != 0) throw Interrupted();
    if (watched[1].revents == 0) continue;
    const ssize_t got = ::read(fd, out.data(), out.size());
    if (got >= 0) return static_cast<std::size_t>(got);
    if (errno != EINTR && errno != EAGAIN) fail_pipe("cannot read");
  }
}

}  // namespace

bool is_pipe(const std::filesystem::path& path) {
  std::error_code unknown;
  return descriptor_named(path) || std::filesystem::is_fifo(path, unknown);
}

Pull open_pipe(const std::filesystem::path& path, int stop) {
  // Opening a descriptor by its name would fail for a socket, and rewind a file.
  const auto own = descriptor_named(path);
  const auto pipe =
      std::make_shared<Descriptor>(own ? ::fcntl(*own, F_DUPFD_CLOEXEC, 0)
                                       : ::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!*pipe) fail_pipe("cannot open");
  if (::isatty(pipe->get()) != 0) throw IoFault("it is a terminal (pipe the data in)");
  ::fcntl(pipe->get(), F_SETPIPE_SZ, kPipeBytes);
  return [pipe, stop](MutableBytes out) { return read_when_ready(pipe->get(), stop, out); };
}

}  // namespace stoker
