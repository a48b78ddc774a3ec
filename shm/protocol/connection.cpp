#include "shm/protocol/connection.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <utility>

#include "base/text/text.hpp"
#include "shm/envelope.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

/// Each callback reads at most this much, so that one peer cannot starve the others.
constexpr std::size_t kReadBytes = std::size_t{64} << 10;

}  // namespace

Connection::Connection(EventLoop& loop, Descriptor socket, bool wants_descriptors,
                       std::function<void()> on_input)
    : loop_(loop),
      socket_(std::move(socket)),
      wants_descriptors_(wants_descriptors),
      watch_(loop, socket_.get(), [this, on_input = std::move(on_input)] {
        receive();
        on_input();
      }) {}

void Connection::receive() {
  received_.erase(0, received_.size() - unread_.size());
  if (received_.empty() && received_.capacity() > 4 * kReadBytes) received_.shrink_to_fit();
  unread_ = received_;
  std::array<char, kReadBytes> bytes;
  Envelope envelope({}, {bytes.data(), bytes.size()});
  if (!wants_descriptors_) envelope.attach(-1);
  const ssize_t got = ::recvmsg(socket_.get(), &envelope.header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
  if (got <= 0) {
    ended_ = ended_ || got == 0 || (errno != EAGAIN && errno != EINTR);
    return;
  }
  unread_ = received_.append(bytes.data(), static_cast<std::size_t>(got));
  if (!wants_descriptors_) return;
  if (Descriptor fd = envelope.attached("receive a daemon's rings")) {
    descriptors_.push_back(std::move(fd));
  }
}

Descriptor Connection::take_descriptor() {
  if (descriptors_.empty()) return {};
  Descriptor first = std::move(descriptors_.front());
  descriptors_.pop_front();
  return first;
}

void Connection::send(std::string bytes, Descriptor attached) {
  unsent_bytes_ += bytes.size();
  if (attached || unsent_.empty() || unsent_.back().bytes.size() > kReadBytes) {
    unsent_.push_back({std::move(bytes), std::move(attached)});
  } else {
    unsent_.back().bytes += bytes;
  }
  flush_later(/*when_writable=*/false);
}

void Connection::flush_later(bool when_writable) {
  if (std::exchange(*will_flush_, true)) return;
  auto callback = [this, alive = std::weak_ptr(will_flush_)] {
    if (alive.expired()) return;
    *will_flush_ = false;
    flush();
  };
  if (when_writable) {
    watch_.when_writable(std::move(callback));
  } else {
    loop_.post(std::move(callback));
  }
}

void Connection::flush() {
  while (!unsent_.empty()) {
    if (send_some(unsent_.front())) {
      if (unsent_.front().sent == unsent_.front().bytes.size()) unsent_.pop_front();
    } else if (errno == EAGAIN) {
      flush_later(/*when_writable=*/true);
      return;
    } else if (errno != EINTR) {
      // What the peer said before it went can still be read.
      ::shutdown(socket_.get(), SHUT_RDWR);
      unsent_.clear();
      unsent_bytes_ = 0;
    }
  }
}

bool Connection::send_some(Chunk& chunk) {
  Envelope envelope({}, {chunk.bytes.data() + chunk.sent, chunk.bytes.size() - chunk.sent});
  envelope.attach(chunk.attached.get());
  const ssize_t sent = ::sendmsg(socket_.get(), &envelope.header, MSG_NOSIGNAL | MSG_DONTWAIT);
  if (sent < 0) return false;
  chunk.attached = {};
  chunk.sent += static_cast<std::size_t>(sent);
  unsent_bytes_ -= static_cast<std::size_t>(sent);
  return true;
}

sockaddr_un socket_address(const std::filesystem::path& path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  if (path.native().size() >= sizeof address.sun_path) {
    throw PipelineError(fmt::format("{}: the path of a socket can have at most {} bytes",
                                    path.string(), sizeof address.sun_path - 1));
  }
  path.native().copy(address.sun_path, sizeof address.sun_path);
  return address;
}

Descriptor connect_to(const std::filesystem::path& path) {
  const sockaddr_un address = socket_address(path);
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket) fail_system_call("make a socket");
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    return socket;
  }
  const int error = errno;
  socket = {};
  errno = error;
  return {};
}

std::string connect_problem(const std::filesystem::path& path, int error) {
  std::error_code ignored;
  if (error == ECONNREFUSED && !std::filesystem::is_socket(path, ignored)) {
    return fmt::format("{} is not a socket (name the --socket of a stokerd)", path.string());
  }
  return fmt::format("cannot connect to a daemon at {}: {} ({})", path.string(),
                     system_message(error),
                     error == EACCES ? "it serves only its own user, and the group of its --group"
                                     : "start one with stokerd --socket " + path.string());
}

}  // namespace stoker
