#include "shm/channel.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/tensor/packing.hpp"
#include "base/text/text.hpp"
#include "shm/envelope.hpp"
#include "shm/segment.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

struct TaskHeader {
  std::uint64_t batch_id;
  std::uint32_t id;
  Handoff handoff;
  std::uint64_t forecast_since;
  std::uint64_t forecast_size;  ///< The samples of the forecast come before the rows.
};

constexpr std::size_t kMaxBody =
    sizeof(TaskHeader) + (kMaxTaskRows * sizeof(TaskRow)) + (kMaxForecast * sizeof(std::int64_t));

}  // namespace

std::string_view build_name() {
  static const auto* const name =
      new std::string(fmt::format("Stoker {} (layout {})", STOKER_VERSION, kProtocol));
  return *name;
}

std::pair<Channel, Descriptor> Channel::make() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_system_call("make a socket for a worker");
  }
  ::fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return {Channel(Descriptor(ends[0])), Descriptor(ends[1])};
}

void Channel::send(Message::Type type, std::string_view text, int fd) const {
  text = text.substr(0, kMaxBody);
  Envelope envelope({&type, sizeof type}, {const_cast<char*>(text.data()), text.size()});
  envelope.attach(fd);
  // A worker is sent at most two tasks and one request at a time, and those fit the socket's
  // buffer.
  while (::sendmsg(socket_.get(), &envelope.header, MSG_NOSIGNAL) < 0) {
    if (errno == EPIPE || errno == ECONNRESET) return;
    if (errno != EINTR) fail_system_call("send a message between loader and worker");
  }
}

void Channel::send(const Task& task) const {
  const TaskHeader header{task.batch_id, task.id, task.handoff, task.forecast_since,
                          task.forecast.size()};
  std::string body(reinterpret_cast<const char*>(&header), sizeof header);
  body.append(text_of(bytes_of(task.forecast)));
  body.append(reinterpret_cast<const char*>(task.rows.data()), std::span(task.rows).size_bytes());
  send(Message::Type::task, body);
}

void Channel::send_any_size(Message::Type type, Bytes body) const {
  if (body.size() <= kMaxBody) {
    send(type, text_of(body));
  } else {
    send(type, {}, Segment::freeze("stoker-message", body).fd());
  }
}

std::optional<Message> Channel::receive() {
  Message message;
  std::array<std::uint8_t, kMaxBody> body;
  Envelope envelope({&message.type, sizeof message.type}, {body.data(), body.size()});
  ssize_t got = -1;
  // A peer that dies with messages unread gives one ECONNRESET, before what it had sent.
  while (got < 0) {
    got = ::recvmsg(socket_.get(), &envelope.header, MSG_CMSG_CLOEXEC);
    if (got < 0 && errno == EAGAIN) return std::nullopt;
    if (got < 0 && errno != EINTR && errno != ECONNRESET) got = 0;
  }
  if (got == 0) {
    closed_ = true;
    return std::nullopt;
  }
  message.fd = envelope.attached("receive the index of the data");
  message.body.assign(body.begin(), body.begin() + (got - 1));
  return message;
}

std::vector<std::uint8_t> whole_body(Message message) {
  if (message.fd.get() < 0) return std::move(message.body);
  const Segment body(std::move(message.fd), Segment::Access::read);
  return {body.bytes().begin(), body.bytes().end()};
}

Task task_of(const Message& message) {
  const Bytes body = message.body;
  TaskHeader header{};
  if (body.size() > sizeof header) std::memcpy(&header, body.data(), sizeof header);
  const std::size_t before_rows = sizeof header + (header.forecast_size * sizeof(std::int64_t));
  if (header.forecast_size > kMaxForecast || body.size() <= before_rows ||
      (body.size() - before_rows) % sizeof(TaskRow) != 0) {
    throw WorkerError("a task is malformed");
  }
  const Bytes rows = body.subspan(before_rows);
  Task task{.batch_id = header.batch_id,
            .handoff = header.handoff,
            .rows = std::vector<TaskRow>(rows.size() / sizeof(TaskRow)),
            .id = header.id,
            .forecast = std::vector<std::int64_t>(header.forecast_size),
            .forecast_since = header.forecast_since};
  std::memcpy(task.rows.data(), rows.data(), rows.size());
  copy_bytes(body.first(before_rows).subspan(sizeof header),
             reinterpret_cast<std::uint8_t*>(task.forecast.data()));
  return task;
}

}  // namespace stoker
