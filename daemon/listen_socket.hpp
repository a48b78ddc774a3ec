#pragma once

#include <sys/socket.h>

#include <filesystem>
#include <functional>
#include <optional>

#include "base/events/event_loop.hpp"
#include "base/system/descriptor.hpp"

namespace stoker::daemon {

/// Accepts the connections to a listening socket. It pauses while out of descriptors.
class Acceptor {
 public:
  Acceptor(EventLoop& loop, Descriptor listening, std::function<void(Descriptor)> on_connection);

 private:
  void watch();
  void accept();

  EventLoop& loop_;
  Descriptor listening_;
  std::function<void(Descriptor)> on_connection_;
  std::optional<Watch> watch_;
  Timer pause_;
};

/// The daemon's Unix socket and its file, which only this user and a group may open.
class ListenSocket {
 public:
  /// Replaces the file of a daemon that is dead. Throws Error if one is alive there.
  ListenSocket(std::filesystem::path path, std::optional<gid_t> group);
  ListenSocket(const ListenSocket&) = delete;
  ListenSocket& operator=(const ListenSocket&) = delete;
  ~ListenSocket();

  /// May be called once.
  Descriptor take_socket() { return std::move(socket_); }

  /// Whether the process that connected is of this user or the group. The file's mode is not
  /// enough: it can be changed, and root ignores it.
  [[nodiscard]] bool admits(const Descriptor& connection) const;

 private:
  void remove_stale_file() const;

  std::filesystem::path path_;
  std::optional<gid_t> group_;
  Descriptor socket_;
  ino_t inode_ = 0;
};

/// Who connected. The user is -1 if that is not known.
ucred peer_of(const Descriptor& connection);

}  // namespace stoker::daemon
