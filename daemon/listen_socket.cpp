#include "daemon/listen_socket.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <thread>
#include <vector>

#include "base/system/log.hpp"
#include "base/text/text.hpp"
#include "shm/protocol/connection.hpp"
#include "stoker/errors.hpp"

namespace stoker::daemon {
namespace {

/// Keeps two daemons that start at once from both replacing a stale file. Anyone can lock a folder
/// such as /tmp, so the wait is short.
Descriptor lock_folder_of(const std::filesystem::path& path) {
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  Descriptor lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (int tries = 0; lock && tries < 100; ++tries) {
    if (::flock(lock.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return lock;
}

}  // namespace

Acceptor::Acceptor(EventLoop& loop, Descriptor listening,
                   std::function<void(Descriptor)> on_connection)
    : loop_(loop),
      listening_(std::move(listening)),
      on_connection_(std::move(on_connection)),
      pause_(loop, [this] { watch(); }) {
  watch();
}

void Acceptor::watch() {
  watch_.emplace(loop_, listening_.get(), [this] { accept(); });
}

void Acceptor::accept() {
  Descriptor connection(
      ::accept4(listening_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (connection) {
    on_connection_(std::move(connection));
  } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
    // The connection stays queued, so trying again at once would spin.
    log::warn("cannot take a connection: " + system_message(errno));
    watch_.reset();
    pause_.fire_within(1);
  }
}

ListenSocket::ListenSocket(std::filesystem::path path, std::optional<gid_t> group)
    : path_(std::move(path)),
      group_(group),
      socket_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  const auto require = [&](bool done, std::string_view action) {
    if (done) return;
    throw Error(fmt::format("cannot {} {}: {}", action, path_.string(), system_message(errno)));
  };
  const sockaddr_un address = socket_address(path_);
  const Descriptor lock = lock_folder_of(path_);
  remove_stale_file();
  const mode_t mask = ::umask(group_ ? 0117 : 0177);
  const int bound =
      ::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
  ::umask(mask);
  require(bound == 0, "listen on");
  require(!group_ || ::lchown(path_.c_str(), static_cast<uid_t>(-1), *group_) == 0,
          "give to --group the socket");
  struct stat status{};
  require(::listen(socket_.get(), SOMAXCONN) == 0 && ::lstat(path_.c_str(), &status) == 0,
          "listen on");
  inode_ = status.st_ino;
}

ListenSocket::~ListenSocket() {
  struct stat status{};
  if (::lstat(path_.c_str(), &status) == 0 && status.st_ino == inode_) ::unlink(path_.c_str());
}

void ListenSocket::remove_stale_file() const {
  struct stat status{};
  if (::lstat(path_.c_str(), &status) != 0) return;
  if (!S_ISSOCK(status.st_mode)) {
    throw Error(fmt::format("{} is there and is not a socket; name another path", path_.string()));
  }
  const bool answers = static_cast<bool>(connect_to(path_));
  if (answers || errno == EAGAIN) {
    throw Error(fmt::format("a daemon is already listening on {}; stop it, or name another path",
                            path_.string()));
  }
  if (errno != ENOENT && (errno != ECONNREFUSED || ::unlink(path_.c_str()) != 0)) {
    throw Error(
        fmt::format("cannot replace the socket {}: {}", path_.string(), system_message(errno)));
  }
}

bool ListenSocket::admits(const Descriptor& connection) const {
  const ucred peer = peer_of(connection);
  if (peer.uid == ::geteuid()) return true;
  if (!group_) return false;
  if (peer.gid == *group_) return true;
  std::vector<gid_t> groups(NGROUPS_MAX);
  auto bytes = static_cast<socklen_t>(groups.size() * sizeof(gid_t));
  if (::getsockopt(connection.get(), SOL_SOCKET, SO_PEERGROUPS, groups.data(), &bytes) != 0)
    return false;
  groups.resize(bytes / sizeof(gid_t));
  return std::ranges::count(groups, *group_) > 0;
}

ucred peer_of(const Descriptor& connection) {
  ucred peer{0, static_cast<uid_t>(-1), static_cast<gid_t>(-1)};
  socklen_t bytes = sizeof peer;
  ::getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &bytes);
  return peer;
}

}  // namespace stoker::daemon
