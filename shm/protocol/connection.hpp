#pragma once

#include <sys/un.h>

#include <deque>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/events/event_loop.hpp"
#include "shm/private_descriptor.hpp"

namespace stoker {

/// A stream socket on an event loop, which never blocks. It carries bytes, and descriptors.
class Connection {
 public:
  /// `on_input` is called after bytes have come or the peer has gone, and may destroy this.
  /// Descriptors that are not wanted are closed by the kernel.
  Connection(EventLoop& loop, Descriptor socket, bool wants_descriptors,
             std::function<void()> on_input);

  /// Queues bytes, which are sent after the current callback. A failure to send ends the input.
  void send(std::string bytes, Descriptor attached = {});

  /// Sends now, as much as the socket takes.
  void flush();
  [[nodiscard]] std::size_t unsent_bytes() const { return unsent_bytes_; }

  /// The bytes received and not yet consumed. The caller consumes them by removing a prefix.
  [[nodiscard]] std::string_view& input() { return unread_; }

  /// The oldest descriptor received, or none.
  Descriptor take_descriptor();

  /// Nothing more will come.
  [[nodiscard]] bool ended() const { return ended_; }

 private:
  struct Chunk {
    std::string bytes;
    Descriptor attached;
    std::size_t sent = 0;
  };

  void receive();
  bool send_some(Chunk& chunk);
  void flush_later(bool when_writable);

  EventLoop& loop_;
  PrivateDescriptor socket_;
  bool wants_descriptors_;
  std::string received_;
  std::string_view unread_;
  std::deque<Descriptor> descriptors_;
  bool ended_ = false;
  std::deque<Chunk> unsent_;
  std::size_t unsent_bytes_ = 0;

  /// Whether a flush is scheduled. The callback holds it weakly, to see whether this still exists.
  std::shared_ptr<bool> will_flush_ = std::make_shared<bool>(false);
  Watch watch_;
};

/// Throws PipelineError if the path is too long.
sockaddr_un socket_address(const std::filesystem::path& path);

/// None, with `errno` set, if nothing answers there at once.
Descriptor connect_to(const std::filesystem::path& path);

/// The error message for a `connect_to` that failed with this `errno`.
std::string connect_problem(const std::filesystem::path& path, int error);

}  // namespace stoker
